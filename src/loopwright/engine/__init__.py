"""The supervisor, and the jobs that it performs."""
