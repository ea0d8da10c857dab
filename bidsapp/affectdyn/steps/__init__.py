"""The units of work of both levels, as plain functions, and the plans that order them."""
