"""Validation of the model on a farm's own audio, and adaptation to it."""
