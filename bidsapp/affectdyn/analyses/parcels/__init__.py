"""The parcel time series that --atlas asks for."""
