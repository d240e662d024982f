"""Simulated cows and noise. They test logic, and support no claim about accuracy on real cows.

Seeded tests and training depend on the order of the random draws in this package.
"""
