"""The rows that a model learns from, and what is inferred of them."""
