import io
import random

import openpyxl
import pytest

from inputs.faults import InputError
from teams.analysis import tables
from teams.analysis.backtest import table as hand_ins

SOLOS, PAIRS = "solo,1,2.51\nsolo,1,2.48\nsolo,1,2.55\n", "pairs,2,2.58\npairs,2,2.61\n"
HEADER = "arm,team_size,score\n"
FIVE = HEADER + SOLOS + PAIRS
POOLS = {"solo": [2.51, 2.48, 2.55], "pairs": [2.58, 2.61]}
NAMED = "team,team_size,score\na,1,2.51\nb,1,2.48\nc,1,2.55\nd,2,2.58\ne,2,2.61\n"
BARE = "team_size,score\n1,2.51\n1,2.48\n1,2.55\n2,2.58\n2,2.61\n"


def read(data):
    content = data.encode() if isinstance(data, str) else data
    [found] = tables.read(content, "mine.csv", minimize=False, floor=None)
    pools = {pool.name: [each.score for each in pool.attempts] for pool in found.pools}
    return pools, " ".join(map(str, found.warnings))


def workbook(*rows, merged=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(file)
    return file.getvalue()


ROWS = [HEADER.strip().split(",")] + [
    [arm, size, score] for size, arm in enumerate(POOLS, 1) for score in POOLS[arm]
]


@pytest.mark.parametrize(
    ("table", "skipped"),
    [
        (FIVE + "Total,7,12.73\n", "row 7 (“Total”)"),
        (FIVE + "GRAND TOTAL:,7,12.7\n", "row 7"),
        (FIVE + "Sum,,12.73\nAverage,1.4,2.546\n", "row 7 (“Sum”), row 8 (“Average”)"),
        (FIVE + "Total général,7,12.73\n", "row 7"),
        (FIVE + "합계,7,12.73\n", "row 7"),
        (FIVE + "Общий итог,7,12.73\n", "row 7"),
        (FIVE + ",Total,99\n", "row 7"),
        ((FIVE + "Summe,7,12.73\n").replace(",", ";").replace(".", ","), "row 7"),
        (FIVE.replace("score", "score,note") + ",7,12.73,total\n", "row 7"),
        (HEADER + "Total,7,12.73\n" + SOLOS + PAIRS, "row 2"),
        (
            HEADER + SOLOS + "Subtotal,3,7.54\n" + PAIRS + "Subtotal,4,5.19\n",
            "row 5 (“Subtotal”), row 8",
        ),
        (HEADER + SOLOS + "solo Total,3,7.54\n" + PAIRS + "pairs Total,4,5.19\n", "row 5"),
        (FIVE + "Mean,1,2.513\nMean,2,2.595\n", "row 7 (“Mean”), row 8"),
        (workbook(*ROWS, ["Everything", 7, "=SUM(C2:C6)"]), "row 7 (a formula over other rows)"),
        (workbook(*ROWS, [None, 1, "=ROUND(AVERAGE($C$2:$C$6),2)"]), "row 7 (a formula"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "xlsx",
)
def test_a_row_of_totals_is_skipped_with_a_notice(table, skipped):
    pools, notices = read(table)
    assert pools == POOLS
    assert f"Skipped as a summary of other rows: {skipped}" in notices


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (FIVE + "Total,7,99\n", "row 7, column arm: names a summary"),
        (FIVE + "Totals for May,7,13\n", "row 7, column arm: names a summary"),
        (NAMED + "mean,1,2.3\n", "row 7, column team: names a summary.*real team, rename it"),
        (FIVE + "Mean,1,2.546\nMax,2,2.61\n", "row 8, column arm: names a summary"),
        (BARE + "7,12.73\n", "row 7, column score: is the sum of the scores above"),
        (FIVE + "Everything,7,12.73\n", "row 7, column score: is the sum"),
        (HEADER + SOLOS + "solo,3,7.54\n" + PAIRS, "row 5, column score: is the sum"),
        (NAMED + ",1,2.546\n", "row 7, column score: is the mean"),
        (FIVE + "x,7,=SUM(C2:C6)\n", "row 7, column score"),
    ],
)
def test_a_row_that_may_be_a_summary_is_refused_by_its_number(table, cause):
    with pytest.raises(InputError, match=cause):
        read(table)


def test_a_real_arm_that_is_named_like_a_summary_counts_and_is_pointed_out():
    pools, notices = read(FIVE + "mean,2,2.546\nmean,2,2.546\nmean-field,2,2.1\n")
    assert pools == POOLS | {"mean": [2.546, 2.546], "mean-field": [2.1]}
    assert notices == "The rows named “mean” count as teams: 7, 8. Delete any that is a summary."


def test_a_score_that_alone_is_a_sum_counts_and_is_pointed_out():
    pools, notices = read(BARE + "2,12.73\n")
    assert pools["teams of 2"][-1] == 12.73
    assert "row 7. If it is a total" in notices


def test_tables_of_real_teams_lose_no_row_and_are_not_refused():
    draw = random.Random(0)
    for _ in range(200):
        digits, sizes = draw.randint(0, 3), draw.sample([1, 2, 3, 5, 10], 3)
        rows = [
            (k, round(draw.gauss(3, 2), digits)) for k in sizes for _ in range(draw.randint(2, 6))
        ]
        pools, _ = read("team_size,score\n" + "".join(f"{k},{score}\n" for k, score in rows))
        assert sum(map(len, pools.values())) == len(rows)


def test_a_table_of_hand_ins_loses_its_totals_too():
    table = "team,at,score\na,10,2.5\na,20,2.6\nb,15,2.4\nGesamt,45,7.5\n"
    pilot = hand_ins.read(table.encode(), "mine.csv")
    assert (len(pilot.teams), pilot.limit) == (2, 20)
    assert "Skipped as a summary of other rows: row 5 (“Gesamt”)." in pilot.notes


def test_a_workbooks_merged_names_hold_for_each_of_their_rows():
    assert read(workbook(*ROWS, merged=["A2:A4", "A5:A6", "B2:B4"])) == (POOLS, "")


def test_a_merged_score_is_refused():
    with pytest.raises(InputError, match="row 2, column score: is merged down to row 4"):
        read(workbook(*ROWS, merged=["C2:C4"]))


@pytest.mark.parametrize("column", ["arm", "driver", "problem"])
def test_the_csv_of_a_sheet_with_merged_names_is_refused_by_row(column):
    table = f"{column},team_size,score\nlead,2,1\n,2,2\n,2,4\nflat,2,9\n,2,5\n"
    with pytest.raises(
        InputError, match=f"row 3, column {column}: is empty, down to row 4.*“lead”"
    ):
        read(table)


def test_merged_arms_of_hand_ins_are_refused_too():
    with pytest.raises(InputError, match="row 3, column arm: is empty, as under a merged cell"):
        hand_ins.read(b"arm,team,at,score\nx,a,1,2\n,a,2,3\n", "mine.csv")


MARKDOWN = "".join(
    f"| {' | '.join(map(str, row))} |\n" for row in [ROWS[0], [":--"] * 3, *ROWS[1:]]
)
JSON_LINES = "".join(f'{{"arm": "{a}", "team_size": {k}, "score": {s}}}\n' for a, k, s in ROWS[1:])


@pytest.mark.parametrize("table", [FIVE, MARKDOWN, JSON_LINES], ids=["csv", "markdown", "json"])
def test_a_table_is_read_from_within_a_markdown_fence(table):
    assert read(f"Here it is:\n\n```text\n{table}```\nAnything else?\n") == (POOLS, "")


def test_a_fence_in_a_cell_is_only_text():
    table = 'team_size,score,note\n1,2,"see\n```\ncode\n```\nabove"\n1,5,\n'
    assert read(table) == ({"solo": [2, 5]}, "")
