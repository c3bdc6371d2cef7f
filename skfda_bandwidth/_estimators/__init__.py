"""The public estimators: they read the data, and speak to the user."""
