"""Two writers of a run's state may meet at any statement, and must leave that state whole."""

import random
import re
import traceback
from functools import cache, partial
from itertools import combinations_with_replacement, product

import pytest

from tests.support import scenes
from tests.support.consistency import Record, play_to_the_end
from tests.support.racing import open_track

WRITES = re.compile("INSERT|UPDATE|DELETE|WITH")
SAMPLE = 4  # the pairs of each scene that the quick test races

# Each of these needs one particular lock or condition, so it is always run. The first writer is
# stopped after the first of its stopping points that holds the text.
CLOSE_RACES = {
    scenes.queued: [
        ("launch", "INSERT INTO teams_blob", "launch"),
        ("admission", 'UPDATE "teams_team"', "pause"),
        ("admission", 'UPDATE "teams_agent"', "admission"),
    ],
    scenes.working: [
        ("reserve", "WITH funded", "reserve"),
        ("reserve", "WITH held", "reply"),
        ("verdict", 'FROM "teams_ruling"', "ruling"),
        ("ruling", 'INSERT INTO "teams_logentry"', "verdict"),
        ("post", "INSERT INTO teams_blob", "post"),
    ],
    scenes.nearly_spent: [
        ("reserve", 'FROM "teams_agent"', "extend"),
        ("end", 'UPDATE "teams_agent"', "extend"),
    ],
    scenes.judged: [
        ("ask", 'INSERT INTO "teams_judgecall"', "reserve"),
        ("settle", 'UPDATE "teams_judgecall"', "lose"),
    ],
    scenes.out_of_patience: [
        ("patience", 'UPDATE "teams_team"', "verdict"),
        ("hand-in", 'UPDATE "teams_team"', "patience"),
    ],
    scenes.at_a_mark: [
        ("decide", 'INSERT INTO "teams_team"', "decide"),
        ("decide", 'INSERT INTO "teams_team"', "stop"),
        ("hand-in", 'UPDATE "teams_team"', "decide"),
    ],
    scenes.in_an_outage: [
        ("reserve", "WITH flying", "reserve"),
        ("verdict", 'FROM "teams_agent"', "admission"),
        ("admission", 'UPDATE "teams_agent"', "verdict"),
    ],
    scenes.without_its_lead: [
        ("extend", 'UPDATE "teams_arm"', "end"),
        ("hand-in", 'UPDATE "teams_agent"', "extend"),
    ],
    scenes.scored_late: [
        ("delete", 'DELETE FROM "teams_blob"', "end"),
        ("delete", 'DELETE FROM "teams_blob"', "ruling"),
        ("take-back", 'FROM "teams_evaluation"', "delete"),
    ],
    scenes.finished: [
        ("stop", "stop_requested", "extend"),
        ("look", 'INSERT INTO "teams_look"', "delete"),
        ("launch", 'INSERT INTO "teams_experiment"', "delete"),
        ("delete", 'DELETE FROM "teams_blob"', "launch"),
        ("launch", 'SELECT "teams_experiment"."status"', "extend"),
    ],
}


@pytest.fixture(params=scenes.SCENES)
def scene(request):
    return request.param


@pytest.fixture
def writers(scene, transactional_db, worker, claim, tmp_path):
    return scene(scenes.Stage(worker, claim, tmp_path))


@pytest.fixture
def track(writers):
    with open_track() as track:
        yield track


@pytest.fixture
def points(track, writers):
    """Give a function that finds a writer's stopping points."""
    return cache(lambda name: track.stopping_points(partial(writers[name], 0)))


@pytest.fixture
def faults_of(track, writers, points, worker):
    """Give a function that runs races, and describes each that went wrong."""
    can_end = set()

    def run(first, stop_after, second):
        track.race(partial(writers[first], 0), stop_after, partial(writers[second], 1))
        record = Record()
        record.check()
        if record.statuses() not in can_end:
            play_to_the_end(worker)
            Record().check()
            can_end.add(record.statuses())

    def faults_of(races):
        faults = []
        for first, stop_after, second in races:
            try:
                run(first, stop_after, second)
            except Exception as error:
                traceback.print_exc()
                where = f"statement {stop_after} of {first}: {points(first)[stop_after][:60]}"
                faults.append(f"{error!r} when {second} came after {where}")
        return "\n".join(faults)

    return faults_of


def one_race_each(pairs, points, dice):
    """Choose which writer of each pair is stopped, and where."""
    for one, other in pairs:
        races = [(one, number, other) for number in points(one)]
        yield dice.choice(races + [(other, number, one) for number in points(other)])


def test_close_races_and_a_sample_of_the_rest_leave_the_run_whole(
    scene, writers, points, faults_of
):
    dice = random.Random(scene.__name__)
    races = [
        (first, min(number for number, sql in points(first).items() if text in sql), second)
        for first, text, second in CLOSE_RACES.get(scene, ())
    ]
    pairs = dice.sample(list(combinations_with_replacement(writers, 2)), SAMPLE)
    assert not (faults := faults_of([*races, *one_race_each(pairs, points, dice)])), faults


@pytest.mark.heavy
def test_many_pairs_of_writers_leave_the_run_whole(writers, points, faults_of, pytestconfig):
    if pytestconfig.getoption("--every-race"):
        pairs = product(writers, repeat=2)
        races = [(first, number, second) for first, second in pairs for number in points(first)]
    else:
        writing = [name for name in writers if any(map(WRITES.match, points(name).values()))]
        pairs, dice = list(combinations_with_replacement(writing, 2)), random.Random(0)
        races = one_race_each(dice.sample(pairs, len(pairs) // 3), points, dice)
    assert not (faults := faults_of(races)), faults
