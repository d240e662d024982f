"""Dry matter intake: the feeding timetable, and the estimate for each feed."""
