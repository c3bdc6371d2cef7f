"""Local constant, local linear and ridge fits of a response on curves."""
