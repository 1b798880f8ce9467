"""This module measures how well the teams' ranks on the way predict those at the end."""

import numpy as np

from teams.analysis.backtest.replay import Recording
from teams.analysis.backtest.result import Foresight
from teams.analysis.best_of import Floats

TIMES = (0.1, 0.25, 0.5, 0.75, 0.9)


def foresight(recording: Recording) -> list[Foresight]:
    end = _ranks(recording.standings(1.0)[0])
    found = []
    for share in TIMES:
        then = _ranks(recording.standings(share)[0])
        correlation = np.corrcoef(then, end)[0, 1] if np.ptp(then) and np.ptp(end) else None
        found.append(Foresight(at=share, correlation=correlation, scored=recording.scored(share)))
    return found


def _ranks(scores: Floats) -> Floats:
    """Tied scores share the mean of their ranks. Importing scipy.stats would take a second."""
    ordered = np.sort(scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2
