"""This package reserves and settles the cost of model calls, within caps and quotas."""
