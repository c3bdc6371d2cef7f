"""Batches and seeded subsets of the training curves."""

# Enough to rank and calibrate fits; each is still predicted from all curves.
SCORED_CURVES = 1000
