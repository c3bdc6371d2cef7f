"""Inputs, row blocks and kernel weights: what everything else builds on."""
