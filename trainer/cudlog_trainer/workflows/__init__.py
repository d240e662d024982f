"""Workflows that combine training and evaluation."""
