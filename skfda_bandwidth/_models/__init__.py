"""Fitted models of curves: smoothers under a metric, and their wrappers."""
