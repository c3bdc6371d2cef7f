"""The selectors within scikit-fda's smoothing and regression."""
