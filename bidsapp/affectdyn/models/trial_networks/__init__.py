"""Dynamic Bayesian networks of trial behaviour, declared as data and solved exactly.

`declaration` reads a network, `learning` fits it from many starts, `selection` keeps the best
interpretable solution, `inference` decodes it, `comparison` scores it and `sampling` simulates it.
"""
