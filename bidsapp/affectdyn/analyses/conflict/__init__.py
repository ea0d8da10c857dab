"""Hidden-state models of trial behaviour, and their neural correlates (Steele et al. 2018)."""
