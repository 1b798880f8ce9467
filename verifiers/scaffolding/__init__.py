"""This package writes a problem whose goal is to make a repository's benchmark faster."""
