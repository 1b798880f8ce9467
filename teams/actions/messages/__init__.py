"""This package stores posts, assignments and a run's history, and tells open pages of them."""
