import pytest
import typer.main
from typer.testing import CliRunner

from inputs.faults import InputError
from inputs.json_text import parse_json
from inputs.quantities import Duration, Size
from inputs.schemas import Strict, validate
from pat_web.cli import app


class Numbers(Strict):
    dollars: float | None = None
    steps: int | None = None
    time: Duration | None = None
    size: Size | None = None


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("dollars", "99,5", 99.5),
        ("dollars", "0,25", 0.25),
        ("dollars", "0,125", 0.125),
        ("dollars", "-1,5e-3", -0.0015),
        ("dollars", "1,000.50", 1000.5),
        ("dollars", "1.000,50", 1000.5),
        ("steps", "1,000,000", 1_000_000),
        ("time", "1h, 30m", 5_400),
    ],
)
def test_a_comma_with_one_reading_is_taken(name, typed, meant):
    assert getattr(validate(Numbers, {name: typed}), name) == meant


@pytest.mark.parametrize(
    ("name", "typed", "words"),
    [
        ("dollars", "1,000", 'comma in "1,000" could mark thousands or decimals. Write 1000 or 1$'),
        ("dollars", "2,500", "Write 2500 or 2.5$"),
        ("dollars", "1,2,3", "no comma"),
        ("dollars", "5,", "no comma"),
        ("dollars", "99,5 USD", "Write 99,5 with no comma, as 99.5$"),
        ("steps", "131,072", "comma.* Write 131072$"),
        ("steps", "1.000", "write 1000 or 1, with no point"),
        ("steps", "99,5", "whole number, with no decimal comma"),
        ("time", "1,5h", "Write 1,5 with no comma, as 1.5$"),
        ("size", "1,000 MB", "Write 1,000 with no comma, as 1000 or 1$"),
    ],
)
def test_any_other_comma_is_refused_with_what_to_type(name, typed, words):
    with pytest.raises(InputError, match=f"^{name}: .*{words}"):
        validate(Numbers, {name: typed})


def numeric_options(command, path=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from numeric_options(inner, (*path, name))
    hints = getattr(command.callback, "__wrapped__", command.callback)
    for each in command.params:
        hint = getattr(hints, "__annotations__", {}).get(each.name)
        is_number = getattr(hint, "__origin__", None) in (int, float, int | None, float | None)
        if is_number and each.opts[0].startswith("--") and each.metavar != "ID":
            yield [*path, each.opts[0]]


def test_every_numeric_option_of_the_command_names_the_comma():
    options = list(numeric_options(typer.main.get_command(app)))
    assert ["extend", "--cost"] in options
    for words in options:
        assert 'the comma in "1,000"' in CliRunner().invoke(app, [*words, "1,000"]).output, words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"temperature": 0,7}', "line 1, column 19. Write numbers with a decimal point"),
        ("{'a': 1}", "line 1, column 2. Use double quotes"),
        ('{\n"a": True}', "line 2, column 6. Write true"),
        ('{"a": 1,}', "Delete the comma"),
        ("{“a”: 1}", "curly quotes"),
        ('```json\n{"a": 1}\n```', "Delete the ``` lines"),
        ('{"key": "sk-secret', "column 9. Unterminated string$"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_bad_json_is_refused_with_the_place_of_its_fault(text, words):
    with pytest.raises(ValueError, match=words):
        parse_json(text)
