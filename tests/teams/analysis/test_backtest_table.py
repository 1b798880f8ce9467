import datetime
import io

import pytest
from openpyxl import Workbook

from inputs.faults import InputError
from teams.analysis.backtest import table
from teams.analysis.backtest.pilot import PilotTeam
from teams.analysis.schedules import Curve
from verifiers.config import Direction

TEAMS = [PilotTeam(1, Curve((0, 90), (1.5, 2.5))), PilotTeam(1, Curve((30,), (-4,)))]


def read(text, **options):
    return table.read(text.encode(), "pilot.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "team,at,score\na,0,1.5\na,90,2.5\nb,30,-4\nb,5400,\n",
        "My pilot\n\nScore;AT (s);Team\n2,5;90;a\n1,5;0;a\n1;95;a\n\n−4;30;b\n;5400;b\n",
        "team\tat\tscore\na\t0s\t1.5\na\t1,5 min\t2.5\nb\t30\t-4\nb\t1h 30m\t\n",
        "team,at,score,Team Size\na,0:00,1.5,1\na,1:30,2.5,\nb,00:00:30,-4,1\nb,1:30:00,,\n",
        "team;at;score\na;0;1,5\na;90;2,5\nb;30;-4\nb;5.400;\n",
        'team,at,score\na,0,1.5\na,90,2.5\nb,30,-4\nb,"5,400",\n',
        '[{"team": 1, "at": 0, "score": 1.5}, {"team": "1", "at": "90s", "score": 2.5},'
        '{"team": 2, "at": 30, "score": -4}, {"team": 2, "at": 5400, "score": null}]',
    ],
)
def test_a_table_is_read_as_people_write_it(text):
    pilot = read(text)
    assert (pilot.teams, pilot.limit, pilot.notes) == (TEAMS, 5400, [])


def test_a_workbooks_times_are_durations():
    book, saved = Workbook(), io.BytesIO()
    book.active.append(["team", "at", "score"])
    book.active.append([1, datetime.time(0, 1, 30), 1])
    book.active.append([1, datetime.timedelta(hours=36), 2])
    book.save(saved)
    (team,) = table.read(saved.getvalue(), "pilot.xlsx").teams
    assert team.curve == Curve((90, 36 * 3600), (1, 2))


def test_lower_scores_are_better_by_the_option_or_by_the_column():
    asked = read("team,at,score\na,1,5\na,2,3\na,3,4\nb,,\n", minimize=True, floor=9)
    assert [team.curve for team in asked.teams] == [Curve((1, 2), (-5, -3)), Curve()]
    assert (asked.direction, asked.floor) == (Direction.MINIMIZE, 9)
    assert read("team,at,score,direction,floor\na,1,5,min,9\na,2,3\na,3,4\nb\n") == asked


def test_a_remark_under_the_table_is_named_as_a_team_with_no_score():
    pilot = read("team,at,score\na,1,5\nMeasured in May\n", floor=0)
    assert pilot.notes == ["Teams with no valid score count as the floor: Measured in May."]


def test_one_row_far_beyond_the_others_is_pointed_out():
    rows = "team,at,score\na,60,1\nb,60,2\nc,60,3\nd,{},4\n"
    assert read(rows.format(60)).notes == []
    assert "600, but only one team has a score" in read(rows.format(600)).notes[0]


def test_names_that_differ_only_in_case_are_one_team_with_a_note():
    pilot = read("team,at,score\naB,1,1\nAb,2,2\n1.1,2,3\n1.10,2,4\n")
    assert [team.curve.scores for team in pilot.teams] == [(1, 2), (3,), (4,)]
    (note,) = pilot.notes
    assert "count as one team: Ab and aB." in note


def test_teams_of_different_arms_may_share_a_name():
    pilot = read("arm,team,team_size,at,score\nx,1,1,5,1\ny,1,3,5,2\nz,1,3,5,3\n")
    assert [team.size for team in pilot.teams] == [1, 3, 3]
    assert pilot.notes[0].startswith("The arms y, z have one team size")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("team_size,score\n1,2", "needs a header row with the columns team, at and score"),
        ("team,at,score\n", "no rows under it"),
        ("team,at,score,At\na,1,2,3", "the column at twice"),
        ("team,at,score\n,1,2", "row 2, column team: is empty"),
        ("team,at,score\na,1,2\nTotal,1,2", "row 3, column team: names a summary"),
        ('team,at,score\na,"1,200",2', "could be 1.200 or 1200"),
        ("team,at,score\na,,2", "row 2, column at: is empty"),
        ("team,at,score\na,-1,2", "row 2, column at: must not be negative"),
        ("team,at,score\na,2027-01-02 10:00,2", "not a number or a duration from the team's start"),
        ("team,at,score\na,1,inf", "row 2, column score: 'inf' is not a number"),
        ("team,at,score\na,0,2", "no `at` above 0"),
        ("team,at,score,team_size\na,1,2,1.5", "whole number from 1 to 1,000"),
        ("team,at,score,team_size\na,1,2,1\na,2,3,5", "row 3, column team_size: is 1 in the team"),
        ("team,at,score,team_size\na,1,2,5\nb,2,3,", "row 3, column team_size: is empty in all"),
        ("team,at,score,problem\na,1,2,x\nb,2,3,y", r"several problems \(x, y\)"),
        ("team,at,score,floor\na,1,2,7", "7 is better than every score"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
