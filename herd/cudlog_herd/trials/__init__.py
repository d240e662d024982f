"""Feeding trials: the design, and the tables by cow-day and by cow-period."""
