"""This module takes pat's settings from a `.env` file, which may be meant for another program.

Libraries choose servers by variables such as PGHOSTADDR and CELERY_BROKER_URL. So only names that
begin with PAT_ reach the environment as they are.
"""

import os
from pathlib import Path

from inputs.env_file import variables

# Other programs use these names too, so in the file they need PAT_ in front.
COMMON_NAMES = ("DATABASE_URL", "REDIS_URL", "DOCKER_HOST", "FORWARDED_ALLOW_IPS")
# The file's other variables wait under this prefix, in case a model's `api_key_env` names one.
SET_ASIDE = "PAT_ENV_FILE_"


def apply(path: Path) -> None:
    """Add the file to the environment, which child processes inherit.

    A variable that is already set wins, except that a common name yields to its PAT_ form.
    """
    for name, value in variables(path).items():
        if value is not None:
            os.environ.setdefault(name if name.startswith("PAT_") else SET_ASIDE + name, value)
    for name in COMMON_NAMES:
        if value := os.environ.get(f"PAT_{name}"):
            os.environ[name] = value


def passed_over() -> list[str]:
    """Return the common names that the file has without PAT_, and that nothing else sets."""
    return [
        name for name in COMMON_NAMES if SET_ASIDE + name in os.environ and name not in os.environ
    ]
