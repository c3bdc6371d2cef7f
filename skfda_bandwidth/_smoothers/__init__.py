"""Local constant, local linear and ridge fits, on plain arrays."""
