"""Prediction intervals, distributions, class probabilities and sets."""
