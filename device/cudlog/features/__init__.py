"""Feature extraction: samples to normalised log-mel frames, shared by recognition and training."""
