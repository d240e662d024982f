"""Alternative column names that the herd's tables accept."""

ANIMAL_ALIASES = {
    **dict.fromkeys(("cow", "cow_id", "animal_id"), "animal"),
    # Aliases of an alias, because a table may have both an ID and a number.
    **dict.fromkeys(("cow_number", "cow_no", "animal_number", "animal_no"), "cow"),
}
RANGE_ALIASES = {
    **dict.fromkeys(("start", "since", "start_date", "start_time", "from_date"), "from"),
    **dict.fromkeys(("end", "until", "end_date", "end_time", "to_date", "stop"), "to"),
}
