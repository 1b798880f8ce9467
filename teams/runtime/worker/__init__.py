"""A worker process runs agents or evaluations, and the reconciler retries what it drops."""
