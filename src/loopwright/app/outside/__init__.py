"""The outside lead's protocol, on one run's log. The terminal and a hosted board both serve it."""

VERSION = 1
