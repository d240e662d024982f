"""Data augmentation for training."""
