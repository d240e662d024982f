"""Training of the published classifiers, for use in a bundle."""
