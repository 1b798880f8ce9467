"""This package checks and estimates an experiment before its launch. It writes nothing."""
