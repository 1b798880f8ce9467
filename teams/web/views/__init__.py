"""Each page has one module here."""
