"""Data sets, simulation, and the training and evaluation of models."""
