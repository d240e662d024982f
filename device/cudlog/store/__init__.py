"""The device database: jaw movements, and the spans that record when audio was observed."""
