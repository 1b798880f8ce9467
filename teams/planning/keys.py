"""These functions read a model's key, and never show it."""

import os
import re

from django.conf import settings

from inputs.faults import InputError
from llm.model import MAX_KEY_LENGTH


def clean_key(key: str, field: str) -> str:
    """Strip the white space that pasting adds. A bad key raises InputError, and is not shown."""
    key = key.strip()
    if len(key) > MAX_KEY_LENGTH or not re.fullmatch(r"[!-~]*", key):
        rule = f"must give a key of up to {MAX_KEY_LENGTH:,} ASCII characters, with no spaces"
        raise InputError(rule, field=field)
    return key


def key_in(variable: str, field: str) -> str:
    """Read the key from the environment, or else from `.env`. A bad key raises InputError."""
    from_file = os.environ.get(settings.PAT_ENV_FILE_PREFIX + variable, "")
    return clean_key(os.environ.get(variable, from_file), field)
