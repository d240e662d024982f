"""Calibration of intake coefficients against weighed intakes."""
