import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifiers.tracebacks import EXCEPTIONS, trace

LINES = {"solver.py": 9, "src/a.c": 40, "run.py": 5}


def told(printed):
    return str(trace(printed, lambda path: LINES.get(path, 0), handed_in={"solver.py", "src/a.c"}))


def frames(*places):
    return "".join(f'  File "{path}", line {line}, in f\n    code\n' for path, line in places)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (
            frames(("/workspace/run.py", 2), ("/workspace/solver.py", 3), ("./solver.py", 7))
            + frames(("/workspace/run.py", 4), ("/opt/env/lib/json.py", 1))
            + "KeyError: 'x'",
            "KeyError at solver.py, line 7",
        ),
        (frames(("/workspace/run.py", 2)) + "TypeError", "TypeError at run.py, line 2"),
        (frames(("solver.py", 2)) + "Mine: x\nKeyError: x", "at solver.py, line 2"),
        (frames(("solver.py", 10)) + "OSError: x", "OSError"),
        (frames(("/workspace/tmp1/solution/solver.py", 1)), "at solver.py, line 1"),
        (frames(("/opt/env/solver.py", 1)), ""),
        ("src/a.c:12:3: error: no\nsrc/a.c:30:1: error: no", "at src/a.c, line 12"),
        ("solver.py: line 4: x: command not found", "at solver.py, line 4"),
        ("solver.py:0: x", ""),
    ],
)
def test_the_place_is_the_innermost_in_what_was_handed_in(printed, expected):
    assert told(printed) == expected


PIECES = ['  File "', '", line ', "/workspace/", ":", "\n", "7", "ValueError", "٣", *LINES]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4) | st.just(frames(("run.py", 1)))))
def test_any_output_gives_only_a_known_name_and_a_line_that_exists(pieces):
    said = re.fullmatch(r"(\w+Error|\w{3,})? ?(?:at (\S+), line ([0-9]+))?", told("".join(pieces)))
    assert said[1] is None or said[1] in EXCEPTIONS
    assert said[2] is None or 1 <= int(said[3]) <= LINES[said[2]]
