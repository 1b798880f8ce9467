"""A workspace is an agent's folder, which this package opens, backs up and restores."""
