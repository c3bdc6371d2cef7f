"""Tools for a calibration in use: sample selection, validation and drift."""
