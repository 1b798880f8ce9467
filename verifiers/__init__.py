"""This package holds problems, and the judge that scores solutions to them."""
