"""Brain signatures: apply published ones, and train, validate and track new ones."""
