"""This package reads what people type and save, and says what is wrong with it."""
