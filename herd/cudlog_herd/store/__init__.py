"""The herd database: device data, assignments and farm settings."""
