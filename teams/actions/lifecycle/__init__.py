"""This package alone writes the status of an experiment, a team or an agent."""
