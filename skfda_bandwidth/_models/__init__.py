"""Smoothers on curves: under a metric, or beside linear columns."""
