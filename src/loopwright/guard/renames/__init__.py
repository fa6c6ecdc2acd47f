"""Renames and moves that source and tests make alike, and the base as it reads under them."""
