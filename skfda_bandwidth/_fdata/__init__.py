"""Numerical work on scikit-fda's grids and bases."""
