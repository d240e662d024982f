"""Replication of two published methods."""
