"""Find new source that answers the tests instead of the goal. `search.py` is the way in."""
