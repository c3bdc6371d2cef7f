"""The saved format: JSON and plain arrays in a zip archive."""
