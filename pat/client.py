"""A client launches and finds the runs of one server."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

from inputs.faults import Fault
from pat import wording
from pat.address import locator
from pat.connection import Connection
from pat.display import logger
from pat.errors import Refused, refusal
from pat.ids import id_of
from pat.keys import keyed
from pat.lists import GrowingList
from pat.run import Run
from pat.specs import Spec, body_of
from pat.study import Study

PREPARING_PAUSE = 0.5


class Client:
    """With no arguments, this uses PAT_URL and PAT_TOKEN, or else the `pat up` of this machine."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(locator(url, token))

    @property
    def url(self) -> str:
        return self._connection.url

    def launch(self, spec: Spec, *, idempotency_key: str | None = None) -> Run:
        """Launch an experiment, from its settings or the path of its file.

        A lost connection never launches it twice. With an `idempotency_key`, nor does calling this
        again: the same key and settings give the same run, and other settings are refused.
        """
        body = body_of(spec, self._is_saved)
        if body.get("problems") is not None:
            raise refusal([Fault("problems", "make a study, which launch_study() launches")])
        with keyed(idempotency_key) as headers:
            result = self._connection.post("/experiments", body, repeatable=True, headers=headers)
        _warn(result["warnings"])
        return Run(self._connection, result)

    def launch_study(self, spec: Spec, *, idempotency_key: str | None = None) -> Study:
        """Launch an experiment for each of the `problems`, or none, once all are prepared."""
        body = body_of(spec, self._is_saved)
        if body.get("problems") is None:
            raise refusal([Fault("problems", "is required. For one problem, call launch()")])
        with keyed(idempotency_key) as headers:
            headers |= {"Prefer": "respond-async"}
            launch = self._connection.post("/experiments", body, repeatable=True, headers=headers)
            # If its key was first sent with no such header, the answer is the study, with no state.
            while launch.get("state") == "preparing":
                time.sleep(PREPARING_PAUSE)
                launch = self._connection.get(f"/launches/{launch['id']}")
            if launch.get("state") == "refused":
                raise refusal([Fault(**each) for each in launch["faults"]])
            _warn(launch.get("warnings", []))
            return self.study(launch["study"])

    def estimate(self, spec: Spec) -> dict[str, Any]:
        """Estimate the cost and duration of an experiment or a study, and launch nothing."""
        body = body_of(spec, self._is_saved)
        return dict(self._connection.post("/estimates", body, repeatable=True))

    def run(self, id: int) -> Run:
        """Open the run with this number. It launches nothing."""
        if isinstance(id, Mapping | os.PathLike) or str(id).endswith(".toml"):
            raise refusal([Fault("id", "must be a run's number. To launch one, call launch()")])
        path = f"/experiments/{id_of(id, 'id')}/progress"
        return Run(self._connection, self._connection.get(path))

    def runs(self, limit: int | None = 100) -> list[Run]:
        """List the newest runs, or all of them if `limit` is None."""
        return list(islice(self._listed({}, limit), limit))

    def study(self, name: str) -> Study:
        """Open the study with this name."""
        runs = sorted(self._listed({"study": name}), key=lambda run: run.id) if name else []
        if not runs:
            raise Refused(f"There is no study called {name!r}.", status=404)
        return Study(self._connection, name, runs)

    def close(self) -> None:
        """Close the connections. Its runs can fetch nothing after that."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def _listed(self, query: Mapping[str, Any], limit: int | None = None) -> Iterator[Run]:
        found = GrowingList(self._connection, "/experiments", ["id"], query, limit)
        return (Run(self._connection, summary) for summary in found.new())

    def _is_saved(self, slug: str) -> bool:
        found = GrowingList(self._connection, "/problems", ["slug"], {"q": slug})
        return any(each["slug"] == slug for each in found.new())


def _warn(warnings: Iterable[str]) -> None:
    for text in warnings:
        logger.warning("Warning: %s", wording.printable(text))
