"""The derivative dataset: names, sidecars, atomic writes and saved models."""
