"""The statistics of a feeding trial, from its cow-periods to the tables of a paper."""
