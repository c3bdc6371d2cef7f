"""Distances over several covariates."""
