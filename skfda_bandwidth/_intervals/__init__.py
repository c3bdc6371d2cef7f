"""The residual model, class probabilities and sets."""
