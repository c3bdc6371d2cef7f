"""The automatic models: weighted means of public estimators."""
