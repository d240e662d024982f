"""Features to jaw movements: model bundles, detection, classification and the recogniser."""
