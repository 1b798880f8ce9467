"""A button that has no field to put a fault beside is refused with a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest

from inputs.faults import InputError
from sandbox.protocol import SandboxError


@contextmanager
def refusing(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (InputError, SandboxError) as error:
        messages.error(request, f"Nothing was changed: {error}")
