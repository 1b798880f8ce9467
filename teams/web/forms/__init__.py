"""Forms turn what a browser sends into input for the schemas, which do the checking."""
