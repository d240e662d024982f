"""Binary and text formats of herd data."""
