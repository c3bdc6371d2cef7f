"""Distances between features of shape, for curves that are not aligned."""
