"""A topology says who can talk to whom. A flat team needs nothing but its forum."""
