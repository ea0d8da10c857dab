"""The one pass over a BOLD file, and the censoring and denoising of what it yields."""
