"""Displays and comparisons of fitted estimators."""
