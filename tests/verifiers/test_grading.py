"""These tests call the graders' stand-ins directly, with evaluators of their own."""

import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from verifiers.importers.grading import openevolve, shinka
from verifiers.importers.grading.results import scored

each_kind = pytest.mark.parametrize(
    "kind", [np.float16, np.float32, np.float64, np.longdouble, np.array, Decimal, Fraction]
)


@pytest.fixture
def graded(tmp_path, monkeypatch):
    def graded(*stages, thresholds=(0.5, 0.75)):
        functions = {f"evaluate_stage{n}": lambda _, m=m: m for n, m in enumerate(stages, 1)}
        monkeypatch.setattr(openevolve, "load_module", lambda *_: type("evaluator", (), functions))
        settings = {"program": "p.py", "cascade": True, "thresholds": thresholds, "features": []}
        return openevolve.grade(tmp_path, tmp_path, settings)

    return graded


@each_kind
@pytest.mark.parametrize("name", ["combined_score", "accuracy"])
def test_a_cascade_counts_every_kind_of_number(graded, kind, name):
    assert graded({name: kind(0.625)}, {name: kind(0.875)})["score"] == 0.875
    assert graded({name: kind(0.25)}, {name: kind(0.875)})["score"] == 0.25


def test_a_float32_meets_the_threshold_that_it_was_rounded_from(graded):
    assert graded({"a": np.float32(0.9)}, {"a": 2}, thresholds=[0.9])["score"] == 2
    assert graded({"a": 0.899999}, {"a": 2}, thresholds=[0.9])["score"] == 0.899999


def test_numpys_flags_are_flags(graded):
    assert graded({"a": np.int32(4), "done": np.bool_(True)})["score"] == 4
    assert graded({"combined_score": 0, "timeout": np.bool_(True)})["valid"] is False


def test_a_zero_for_an_exception_without_text_is_no_score(graded):
    assert graded({"combined_score": 0.0, "error": str(MemoryError())})["valid"] is False
    assert graded({"combined_score": -2.0, "error": ""})["score"] == -2


@each_kind
def test_every_kind_of_number_is_kept_as_a_metric(kind, tmp_path):
    metrics = {"a": kind(0.5), "b": np.bool_(True), "many": np.arange(2)}
    assert scored(kind(0.5), "", metrics)["metrics"] == {"a": 0.5, "b": 1}
    shinka.save_json_results(tmp_path, metrics, np.bool_(True))
    assert json.loads((tmp_path / "metrics.json").read_text()) == {
        "a": 0.5,
        "b": True,
        "many": [0, 1],
    }
