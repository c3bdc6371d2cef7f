"""Blocks of distances, kernel weights and the held-out rule."""
