"""This package holds every read that two callers share. It changes no row."""
