"""Use cases. Each surface parses its input, calls one of these and prints the outcome."""
