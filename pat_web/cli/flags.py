"""A fault names its field by a key, which on the command line is a flag."""

from collections.abc import Iterator
from contextlib import contextmanager

from inputs.faults import Fault, InputError


@contextmanager
def as_flags(*keys: str) -> Iterator[None]:
    """Name these fields as flags in any InputError. It serves as a command's decorator."""
    try:
        yield
    except InputError as error:
        flags = {key: f"--{key}" for key in keys}
        raise InputError(
            Fault(flags.get(fault.field, fault.field), fault.message) for fault in error.faults
        ) from None
