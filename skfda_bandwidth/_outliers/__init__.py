"""Wrong training rows, and strange new curves."""
