import ast
import re
from pathlib import Path

import pytest
import typer.main

from llm.model import ModelSpec
from pat_web.cli import app
from teams.spec.schema import ExperimentSpec
from teams.web.labels import LABELS, in_page_words, label_of

ROOT = Path(__file__).parents[3]
# Whatever these say may reach a page. Their other strings, such as SQL, are no sentences.
SHARED = ("inputs", "llm", "teams/spec", "teams/analysis", "teams/planning", "teams/queries")
SHARED += ("teams/actions", "teams/reporting", "teams/web/views", "teams/web/forms")
SENTENCE = re.compile(r"(?!.*(\||%\(|SELECT)).*[a-z]+ [a-z]+ ", re.DOTALL)


@pytest.fixture(scope="module")
def sentences():
    found = []
    for path in (path for folder in SHARED for path in (ROOT / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        found += [(path.name, t) for t in texts if isinstance(t, str) and SENTENCE.match(t)]
    return found


def flags_of(command):
    yield from (flag for each in command.params for flag in each.opts if flag.startswith("--"))
    for inner in getattr(command, "commands", {}).values():
        yield from flags_of(inner)


def test_no_message_for_a_page_names_a_flag_but_in_a_whole_command(sentences):
    flags = set(flags_of(typer.main.get_command(app)))
    outside = [(name, re.sub(r"`pat [^`]*", "", text)) for name, text in sentences]
    assert [each for each in outside if flags & set(re.findall(r"--[\w-]+", each[1]))] == []


def test_no_message_on_a_page_names_the_key_of_a_labelled_field(sentences):
    keys = {key for key in (*ModelSpec.model_fields, *ExperimentSpec.model_fields) if "_" in key}
    shown = [(name, in_page_words(text)) for name, text in sentences]
    assert [each for each in shown if keys & set(re.findall(r"\w+", each[1]))] == []


def test_each_label_is_one_that_a_page_has():
    pages = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    assert [label for label in LABELS.values() if f'label="{label}' not in pages] == []


@pytest.mark.parametrize(
    ("message", "on_a_page"),
    [
        (
            "Check context_window and max_output_tokens.",
            "Check “Context size” and “Longest reply”.",
        ),
        ('Or set tool_calls = "json".', "Or set “Tool calls” to JSON."),
        ('Claude needs api = "messages", and', "Claude needs “API” set to Messages, and"),
        ("Unsupported: 'max_output_tokens' in a.max_steps", None),
    ],
)
def test_a_key_becomes_its_label_unless_it_is_quoted(message, on_a_page):
    assert in_page_words(message) == (on_a_page or message)


@pytest.mark.parametrize(
    ("field", "label"),
    [
        ("arms[1].members[0].count", "Arm 2, Row 1, Count"),
        ("max_cost", "Spending cap"),
        ("prices.gpt-4.1.cached_input", "Price of gpt-4.1, Cached input"),
        ("row 3, column team_size", "Row 3, column team_size"),
    ],
)
def test_a_faults_field_is_named_as_the_page_names_it(field, label):
    assert label_of(field) == label


def test_no_page_has_a_number_input_as_chromium_reads_99_comma_5_there_as_995():
    pages = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    assert 'type="number"' not in pages
