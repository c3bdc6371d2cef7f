"""The public regressors and classifiers, with their warnings and tables."""
