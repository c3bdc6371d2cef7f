"""What follows from held-out predictions and neighbours."""
