"""A smoother made of smoothers: the bank, the race and the weights."""
