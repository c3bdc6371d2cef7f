"""The residual model, class probabilities and the domain."""
