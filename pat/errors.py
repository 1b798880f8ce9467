"""These are the errors that the client raises."""

from collections.abc import Iterable

from inputs.faults import Fault


class PatError(Exception):
    """This is the base of the client's own errors."""


class Unreachable(PatError):
    """No server was found, or it does not answer."""


class Refused(PatError):
    """What was asked for can't be done. Each of its `faults` has a `field` and a `message`.

    `status` is the API's HTTP status. Bad input has 422, also if the client itself found it.
    """

    def __init__(self, detail: str, status: int = 422, faults: Iterable[Fault] = ()) -> None:
        super().__init__(detail)
        self.status = status
        self.faults = list(faults)


class RunFailed(PatError):
    """A run that was waited for has the status `failed`. Its record can still be read."""


def refusal(faults: list[Fault]) -> Refused:
    return Refused("\n".join(map(str, faults)), faults=faults)
