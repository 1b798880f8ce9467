"""This package holds the Django project and the `pat` command, and runs them on one machine."""
