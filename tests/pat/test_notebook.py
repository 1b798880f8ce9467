"""The example notebook runs in a real kernel, against a real `pat up`."""

import json
from pathlib import Path

import pytest

from teams.models import Experiment

NOTEBOOK = Path(__file__).parents[2] / "examples" / "pilot_to_figure.ipynb"
SMALLEST = "STEPS, PILOT_TEAMS, BUDGET = 1, 4, 2"


@pytest.mark.heavy
def test_the_notebook_goes_from_a_pilot_to_a_figure(stack, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    (parameters,) = [cell for cell in notebook.cells if cell.metadata.get("tags")]
    parameters.source += f"\n{SMALLEST}"
    (launch,) = [cell for cell in notebook.cells if cell.source.startswith("run = client.launch")]
    notebook.cells.append(nbformat.v4.new_code_cell(launch.source))
    monkeypatch.setenv("PAT_DATA_DIR", str(stack.data_dir))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    # With no kernels of the user's, the kernel is this Python.
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))

    NotebookClient(notebook, timeout=280, startup_timeout=120).execute()

    assert list(Experiment.objects.values_list("status", flat=True)) == ["finished"] * 2
    bar, card = [each.data["text/html"] for each in launch.outputs if "data" in each]
    assert '<progress value="1.0"' in bar
    assert "search, no language model" in card
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", [])]
    (figure,) = filter(None, (each.get("application/vnd.plotly.v1+json") for each in shown))
    assert {line["name"] for line in figure["data"]} == {"advised", "pairs"}
    assert list(tmp_path.glob("best-*/solution.json"))


def test_the_notebook_is_stored_with_no_outputs():
    assert not any(cell.get("outputs") for cell in json.loads(NOTEBOOK.read_text())["cells"])
