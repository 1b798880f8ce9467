"""This package decides which teams start and where, and keeps their clocks."""
