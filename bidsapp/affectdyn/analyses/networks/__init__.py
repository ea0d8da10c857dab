"""Network states: a group hidden Markov model, after Karapanagiotidis et al. (2019)."""
