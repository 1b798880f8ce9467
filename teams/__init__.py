"""Experiments: their schema, their record, the agents that run them and the pages on them."""

VERSION = "0.1.0"  # a checkout is not an installed package, so it has no metadata to ask
