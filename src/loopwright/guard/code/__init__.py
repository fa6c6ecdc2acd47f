"""Static rules on code: what its tests claim, and what it suppresses."""
