"""This package calls language models. It knows nothing of Django or of teams."""
