"""This package records where each workspace is, and stores copies of it in Postgres."""
