"""This package is a group's message board. It knows authors only by id and name."""
