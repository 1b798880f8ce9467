"""This package runs a command-line agent in the sandbox. A `Program` says what is special to it."""
