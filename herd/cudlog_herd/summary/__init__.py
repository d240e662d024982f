"""The summary: one row for each animal and each local day or hour."""
