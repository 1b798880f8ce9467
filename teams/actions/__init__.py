"""This package makes every write. An action is one transaction, announced after its commit."""
