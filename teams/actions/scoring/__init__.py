"""This package stores submissions and their verdicts, ranks them, and corrects them."""
