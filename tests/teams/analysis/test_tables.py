import io
import json

import openpyxl
import pytest

from inputs.faults import InputError
from teams.analysis import tables

CLEAN = "team_size,score\n1,1.5\n1,\n1,1200.25\n2,3\n"
POOLS = {"solo": [1.5, None, 1200.25], "teams of 2": [3]}
ROWS = [(1, 1.5), (1, None), (1, 1200.25), (2, 3)]


def read(data, *, minimize=False, floor=0):
    content = data.encode() if isinstance(data, str) else data
    return tables.read(content, "mine.csv", minimize=minimize, floor=floor)


def scores(comparison):
    return {pool.name: [each.score for each in pool.attempts] for pool in comparison.pools}


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


FORMS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "header case": CLEAN.replace("team_size,score", "Team Size, SCORE "),
    "title and blank rows": "Pilot, March\n\n" + CLEAN.replace("\n", "\n,\n\n"),
    "JSON Lines": "\n".join(json.dumps({"team_size": k, "score": s}) for k, s in ROWS),
    "xlsx": workbook(["Pilot"], [], ["Team size", "Score"], *ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_same_numbers_however_it_was_saved(form):
    [found] = read(FORMS[form])
    assert scores(found) == POOLS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN + "2,oops\n", "row 6, column score: 'oops' is not a number"),
        (CLEAN + "2,nan\n", "row 6, column score"),
        (CLEAN + "2.5,1\n", "row 6, column team_size: must be a whole number"),
        (CLEAN + "2,1,5\n", "row 6: has more cells than the header"),
        ('team_size,score\n1,"1,234"\n', "could be 1.234 or 1234"),
        ("team_size,score,cost\n1,1,-2\n", "row 2, column cost: must not be negative"),
        ("team_size,score,direction\n1,1,min\n1,2,max\n", "row 3, column direction: differs"),
        ("size,result\n1,1\n", "needs a header row"),
        ("team_size,score\n", "no rows"),
        ("", "is empty"),
        (b"PK\3\4 torn", "is damaged"),
        (workbook(["team_size", "score"], [1, "=1+1"]), "never calculated"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "bytes",
)
def test_a_bad_table_is_refused_by_its_cause(table, cause):
    with pytest.raises(InputError) as refused:
        read(table)
    assert cause in str(refused.value)


def test_an_empty_score_needs_a_floor_that_does_not_win():
    with pytest.raises(InputError, match=r"row 3, column score.*--floor"):
        read(CLEAN, floor=None)
    with pytest.raises(InputError, match="failing would win"):
        read(CLEAN, minimize=True)


def test_a_table_may_give_each_problems_direction_and_floor():
    table = "problem,team_size,score,direction,floor\na,1,,maximize,0\nb,1,2,Minimise,9\n"
    assert [(c.direction, c.floor) for c in read(table, floor=None)] == [
        ("maximize", 0),
        ("minimize", 9),
    ]
    with pytest.raises(InputError, match="contradicts --minimize"):
        read(table, minimize=True)


def test_a_file_over_the_limit_is_refused():
    with pytest.raises(InputError, match="over the limit of 20,000,000 bytes"):
        read(bytes(tables.MAX_BYTES + 1))


def test_spellings_of_one_name_are_one_arm():
    [found] = read("team_size,arm,score\n1,Caf\xe9,1\n1,cafe\u0301,2\n1, CAF\xc9.,3\n")
    assert scores(found) == {"Caf\xe9": [1, 2, 3]}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("{draft}\nteam_size\tscore\n1\t2,513\n", "2,513 was read as 2.513"),
        ("team_size;score\n1;2,5\n1;1.234\n", "1.234 was read as 1234"),
    ],
)
def test_a_number_that_could_be_read_two_ways_is_warned_of(table, words):
    assert words in read(table)[0].warnings[0].text


@pytest.mark.parametrize("styled", ["**a**", "`a`", "<b>a</b>&nbsp;", "\x1b[32ma\x1b[0m"])
def test_a_name_in_bold_or_in_colour_is_the_same_arm(styled):
    [found] = read(f"arm,team_size,score\n{styled},1,1\na,1,2\n")
    assert scores(found) == {"a": [1, 2]}
