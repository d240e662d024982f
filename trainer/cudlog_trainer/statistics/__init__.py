"""Linear mixed models and their significance tests, for trial-stats and forage-stats."""
