"""This package computes the statistics of teams and their figures. It does not use Django."""
