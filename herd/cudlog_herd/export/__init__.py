"""Export of movements, bouts, summaries and alerts for other programs."""
