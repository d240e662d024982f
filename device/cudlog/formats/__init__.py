"""Text formats: CSV tables, label tracks, dates and times."""
