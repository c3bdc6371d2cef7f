"""Replicates and time order: which training rows are held out together."""
