"""What is scored at a horizon, when some subjects were not followed that long."""
