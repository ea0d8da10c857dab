"""Find and read a BIDS dataset: runs, confounds, events and participant tables."""
