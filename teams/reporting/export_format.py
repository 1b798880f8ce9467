"""What the writer and the reader of an export agree on."""

FORMAT = "pat-export"
FORMAT_VERSION = 1
