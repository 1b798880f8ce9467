"""Each part of `python -m benchmarks` has a `measure` that yields its figures."""
