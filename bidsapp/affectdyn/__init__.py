"""affectdyn: a BIDS App for affective brain dynamics."""

__version__ = "0.1.0"
