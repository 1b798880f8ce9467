"""Django reaches Postgres through one small pool for each process."""

from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from pat_web.config import SettingError

POOL_SIZE = 10
SPARE_SECONDS = 5  # a pool that had a connection to spare for all this time closes one
IDLE_SECONDS = 15
LOCK_SECONDS = 10


def database_settings(url: str) -> dict[str, Any]:
    """Return the entry of DATABASES for a libpq address."""
    try:
        options = conninfo_to_dict(url)
    except ProgrammingError:
        options = {}  # libpq's message would repeat the password
    if not options.get("dbname"):
        raise SettingError(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with special characters percent-encoded."
        )
    return {
        "ENGINE": "pat_web.postgres",
        "NAME": options.pop("dbname"),
        "USER": options.pop("user", ""),
        "PASSWORD": options.pop("password", ""),
        "HOST": options.pop("host", ""),
        "PORT": options.pop("port", ""),
        "OPTIONS": {
            "connect_timeout": 10,
            "prepare_threshold": 5,  # lets `statements` prepare; the ORM's cursors never do
            **options,
            "pool": {
                "min_size": 0,  # with 1, a process's first query would open a second connection
                "max_size": POOL_SIZE,
                "max_idle": SPARE_SECONDS,
                "timeout": 30,
                "reconnect_timeout": 30,
            },
        },
    }


def bound_transactions(database: dict[str, Any], role: str) -> None:
    """Have Postgres free this process's locks if it freezes. Call it before the first query."""
    limits = {"idle_in_transaction_session_timeout": IDLE_SECONDS}
    if role in ("agents", "evaluations"):
        # Without this, each connection that a frozen worker has in line for a lock would get it in
        # turn, and sit on it for the whole idle time. Work that gives up its wait is resumed.
        limits["lock_timeout"] = LOCK_SECONDS
    options = database["OPTIONS"]
    ours = [f"-c {name}={seconds}s" for name, seconds in limits.items()]
    ours.append("-c jit=off")  # In a large run, compiling a query can take longer than a lease.
    options["options"] = " ".join([*ours, options.get("options", "")])  # the address's own win
    options.setdefault("application_name", f"pat {role}")
