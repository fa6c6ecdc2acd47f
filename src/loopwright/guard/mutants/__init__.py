"""Small breakages of the changed lines of source, which good tests notice."""
