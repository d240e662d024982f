"""Editing the roster: its table format, and validated changes."""
