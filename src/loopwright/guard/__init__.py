"""Tell a green that was earned from one that came of weakening a check."""
