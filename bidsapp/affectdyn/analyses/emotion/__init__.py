"""Emotion-state Markov dynamics (Kragel, Hariri & LaBar 2022)."""
