"""Evaluation of bundles, always through the streaming recogniser."""
