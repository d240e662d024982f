"""Training and quantisation of the detector network."""
