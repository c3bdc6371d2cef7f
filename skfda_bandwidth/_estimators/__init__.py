"""Estimators: they encode y, fit a metric and a smoother, and decode."""
