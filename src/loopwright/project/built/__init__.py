"""What a checkout has built from its own source, and when that no longer holds for a commit."""
