"""Start a run, see it through, stop it, and clean up after it."""
