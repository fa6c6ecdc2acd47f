"""What an agent in each role is told."""
