"""This package holds experiments: their schema, their record, their agents and their pages."""

VERSION = "0.1.0"  # a checkout is not an installed package, so it has no metadata to ask
