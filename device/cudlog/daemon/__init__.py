"""The unattended logger, from live audio to committed jaw movements."""
