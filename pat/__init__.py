"""This package is pat's Python client. It talks to a server through the API, and needs no Django.

Only the names below are public. docs/python.md describes them.
"""

from pat.client import Client
from pat.errors import PatError, Refused, RunFailed, Unreachable
from pat.events import Event
from pat.reports import Backtest, Report
from pat.rows import Row
from pat.run import Best, Run
from pat.study import Study

__all__ = [
    "Backtest",
    "Best",
    "Client",
    "Event",
    "PatError",
    "Refused",
    "Report",
    "Row",
    "Run",
    "RunFailed",
    "Study",
    "Unreachable",
]
