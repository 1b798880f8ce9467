"""This benchmark compares pat's record of a run's cost with what a mock provider billed for it."""
