"""Plans, events, state and rules. Pure: no clock, no files, no processes."""
