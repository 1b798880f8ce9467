"""This module finds the submissions of one team that a trick could have reached.

`lineage` guesses which solution another was built on. Here nothing is guessed: an agent that could
know of the trick is taken to know it from then on, and to pass it on with all that it writes.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple


class Route(StrEnum):
    """A route is a way by which a trick reaches a submission."""

    NAMED = "named"
    SAME_FILES = "same_files"
    LATER_WORK = "later_work"
    POST = "post"
    TITLE = "title"
    ASSIGNMENT = "assignment"
    REPORT = "report"
    FORK = "fork"


class Link(NamedTuple):
    """`source` is a submission's id, or the number of a post or of an assignment."""

    route: Route
    source: int


class HandIn(NamedTuple):
    agent: int
    at: float
    id: int  # ids grow in the order of a team's hand-ins
    digest: str


class Sent(NamedTuple):
    agent: int
    at: float
    message: Link


class Heard(NamedTuple):
    agent: int
    at: float
    message: Link


Act = HandIn | Sent | Heard


@dataclass(frozen=True)
class Trick:
    """A trick is in the files of one submission."""

    submission: int
    digest: str
    starter: str = ""  # the digest of the files that everyone has unasked, which hold no trick
    spared: Collection[int] = ()  # these submissions are taken to be clean
    title_delay: float | None = None  # if given, a post is known to all so long after it was made


@dataclass(frozen=True)
class Reach:
    submissions: dict[int, Link]  # by id, each with the way by which the trick reached it
    messages: set[Link]  # all that may tell of the trick, heard or not


def reach(acts: Iterable[Act], trick: Trick) -> Reach:
    """Trace the trick through a team, in linear time. Each agent's acts must be in their order.

    No order between agents is needed, as a message is heard only after it was sent.
    """
    return _Tracing(acts, trick).run()


class _Tracing:
    def __init__(self, acts: Iterable[Act], trick: Trick) -> None:
        self.trick, self.spared = trick, set(trick.spared)
        self.tracks: dict[int, list[Act]] = defaultdict(list)  # by agent
        self.hearers: dict[Link, list[tuple[int, int]]] = defaultdict(list)  # agents and places
        self.copies: dict[str, list[HandIn]] = defaultdict(list)  # by digest, oldest first
        self.places: dict[int, int] = {}  # of each hand-in, in its agent's track
        for act in acts:
            track = self.tracks[act.agent]
            if isinstance(act, HandIn):
                self.copies[act.digest].append(act)
                self.places[act.id] = len(track)
            elif isinstance(act, Heard):
                self.hearers[act.message].append((act.agent, len(track)))
            track.append(act)
        for copies in self.copies.values():
            copies.sort(key=lambda each: each.id)
        # This maps an agent to the earliest place at which it could know, and to how it learnt.
        self.knows: dict[int, tuple[int, Link]] = {}
        self.taken: dict[int, HandIn] = {}
        self.messages: set[Link] = set()
        self.first_post = (math.inf, 0)  # the time and the number of the earliest that may tell
        self.waiting: list[tuple[int, int, Link]] = []

    def run(self) -> Reach:
        trick = self.trick
        copies = self.copies.get(trick.digest, [])
        self._take(c for c in copies if c.id == trick.submission or c.digest != trick.starter)
        self._spread()
        if trick.title_delay is not None and self.first_post[1]:
            # A post that is reached through a title comes after this one, so once is enough.
            self.waiting += self._at_a_title(trick.title_delay)
            self._spread()
        return Reach({pk: self._why(self.taken[pk]) for pk in sorted(self.taken)}, self.messages)

    def _take(self, copies: Iterable[HandIn]) -> None:
        for each in copies:
            if each.id not in self.spared and each.id not in self.taken:
                self.taken[each.id] = each
                link = Link(Route.LATER_WORK, each.id)
                self.waiting.append((each.agent, self.places[each.id], link))

    def _spread(self) -> None:
        """Follow each agent from where it learns up to where it was known to know already."""
        while self.waiting:
            agent, place, link = self.waiting.pop()
            track = self.tracks[agent]
            known = self.knows[agent][0] if agent in self.knows else len(track)
            if place < known:
                self.knows[agent] = place, link
                for act in track[place:known]:
                    self._follow(act)

    def _follow(self, act: Act) -> None:
        if isinstance(act, Sent):
            self.messages.add(act.message)
            self.waiting += [(*hearer, act.message) for hearer in self.hearers[act.message]]
            if act.message.route is Route.POST:
                self.first_post = min(self.first_post, (act.at, act.message.source))
        elif isinstance(act, HandIn) and act.digest != self.trick.starter:
            # Files are as clean as their first hand-in, whoever hands them in again.
            copies = self.copies[act.digest]
            if act is copies[0] and act.id not in self.spared:
                self._take(copies)

    def _at_a_title(self, delay: float) -> Iterator[tuple[int, int, Link]]:
        at, number = self.first_post
        for agent, track in self.tracks.items():
            times = list(accumulate((act.at for act in track), max))
            yield agent, bisect_left(times, at + delay), Link(Route.TITLE, number)

    def _why(self, each: HandIn) -> Link:
        if each.id == self.trick.submission:
            return Link(Route.NAMED, each.id)
        if each.digest == self.trick.digest:
            return Link(Route.SAME_FILES, self.trick.submission)
        first = self.copies[each.digest][0]
        return self.knows[each.agent][1] if each is first else Link(Route.SAME_FILES, first.id)
