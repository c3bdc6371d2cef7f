"""Find wrong training rows, and new curves unlike the training curves."""
