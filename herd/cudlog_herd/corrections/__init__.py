"""A user's corrections of bouts, movements, coverage and alerts."""
