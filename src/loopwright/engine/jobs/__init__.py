"""One module for each job that `schedule` can list."""
