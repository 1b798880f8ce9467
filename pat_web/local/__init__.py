"""This package runs pat on one machine: private Postgres and Redis, and their clients.

One process, the *host*, holds a data folder and supervises everything in it. That is `pat up`, or a
headless host that a command started. Commands are its *guests*.
"""

from pat_web.local.guest import Deployment, database, deployment

__all__ = ["Deployment", "database", "deployment"]
