"""Run by the project's Python, which may be older than ours and cannot import us."""
