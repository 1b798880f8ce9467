"""This module signs in browsers for the benchmarks, each with a session of its own."""

import subprocess
import sys

from benchmarks.performance.system import System

SIGN_IN = """
from django.test import Client
from teams.actions import accounts
for number in range({count}):
    client = Client()
    client.force_login({person})
    print(*(f"{{name}}={{cookie.value}}" for name, cookie in client.cookies.items()))
"""
SOMEONE = """accounts.local_owner() if number == 0 else accounts.save_person(
    accounts.Person(name=f"person{number}", role="viewer" if number % 3 else "member"))"""


def in_django(pat: System, code: str) -> str:
    """Run code against the system's database, and return what it prints."""
    return subprocess.run(
        [sys.executable, "-c", f"import django; django.setup()\n{code}"],
        env=pat.env | {"DJANGO_SETTINGS_MODULE": "pat_web.settings"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def cookies(pat: System, count: int) -> list[str]:
    return in_django(pat, SIGN_IN.format(count=count, person="accounts.local_owner()")).split()


def cookies_of_a_lab(pat: System, count: int) -> list[str]:
    """Sign in the owner and other people, of whom a third are members and the rest viewers."""
    return in_django(pat, SIGN_IN.format(count=count, person=SOMEONE)).split()
