"""Inference with the published classifiers, which assign a kind to each detected movement."""
