"""Static rules on configuration: tool settings, check scripts and CI."""
