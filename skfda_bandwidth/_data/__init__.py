"""From what users hold to curves, covariates and responses."""
