"""Local constant, local linear and ridge fits, on embedded curves."""
