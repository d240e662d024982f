"""Rounding of results for output."""


def round_significant(value: object) -> object:
    """Round a float to six significant digits. Any other value is unchanged."""
    return float(f"{value:.6g}") if isinstance(value, float) else value
