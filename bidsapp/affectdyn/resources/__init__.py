"""Published maps and atlases: their catalogue, download and resampling."""
