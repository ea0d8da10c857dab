"""Statistics that take arrays and return arrays. Part of the public Python API."""
