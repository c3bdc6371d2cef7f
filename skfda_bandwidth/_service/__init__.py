"""A calibration in service: choose its samples, validate it, watch it."""
