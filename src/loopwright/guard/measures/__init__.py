"""The rules for a run whose goal is a number: the measure stays the base's, and is not fooled."""
