"""Displays and comparisons, built on public attributes alone."""
