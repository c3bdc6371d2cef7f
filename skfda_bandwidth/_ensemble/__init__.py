"""The automatic models: candidate fits, their screening and their weights."""
