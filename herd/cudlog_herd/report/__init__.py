"""The morning report: one HTML page that is readable without a network or scripts."""

SIMULATED_MODEL = "simulated"
"""The model name of simulated data. A report that includes such data is labelled as simulated."""
