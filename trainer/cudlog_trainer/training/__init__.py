"""Training of the detector and the classifiers in a model bundle."""
