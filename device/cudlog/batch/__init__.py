"""Analysis of batches of recordings: planning, then execution in one or more processes."""
