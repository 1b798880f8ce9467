"""The writer and the reader of an export agree on these values."""

FORMAT = "pat-export"
FORMAT_VERSION = 1
