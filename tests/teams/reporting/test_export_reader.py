import json
import subprocess
import sys
import zipfile

import pytest

from inputs.faults import InputError
from sandbox.files import File
from teams.reporting import export_reader
from teams.reporting.export_reader import is_export, open_export

MANIFEST = {"format": "pat-export", "format_version": 1, "rows": {"teams": 2}}
MEMBERS = {
    "spec.json": "{}",
    "teams.jsonl": '{"id": 1}\n{"id": 2}\n',
    "solutions/ab/src/é.py": "print(1)",
    "solutions/abc/other.py": "",
    "manifest.json": json.dumps(MANIFEST),
}


def zipped(folder, members):
    with zipfile.ZipFile(path := folder / "run.zip", "w") as archive:
        for name, text in members.items():
            if text is not None:
                archive.writestr(name, text)
    return path


def everything_in(path):
    with open_export(path) as export:
        rows = list(export.rows("teams"))
        return export.manifest, rows, export.folder("solutions/ab"), export.text("spec.json")


def refusal(path):
    with pytest.raises(InputError, match=r"run\.zip") as raised:
        everything_in(path)
    return str(raised.value)


def test_an_export_reads_the_same_after_it_was_zipped_again_on_a_mac(tmp_path):
    expected = MANIFEST, [{"id": 1}, {"id": 2}], {"src/é.py": File(b"print(1)")}, "{}"
    assert everything_in(zipped(tmp_path, MEMBERS)) == expected
    litter = ["run/", "__MACOSX/run/._spec.json", ".DS_Store", "run/solutions/ab/.DS_Store"]
    again = {f"run/{path}": text for path, text in MEMBERS.items()} | dict.fromkeys(litter, "")
    assert is_export(path := zipped(tmp_path, again))
    assert everything_in(path) == expected


def test_a_problem_with_a_manifest_of_its_own_is_no_export(tmp_path):
    path = zipped(tmp_path, {"problem.toml": "", "manifest.json": "{}", "spec.json": "{}"})
    assert not is_export(path)
    assert not is_export(tmp_path)
    assert "is not an export of pat" in refusal(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"manifest.json": None}, "it has no manifest.json"),
        ({"manifest.json": json.dumps(MANIFEST | {"format_version": 2})}, "Upgrade pat"),
        ({"manifest.json": json.dumps(MANIFEST | {"format_version": "1"})}, "no format_version"),
        ({"manifest.json": json.dumps(MANIFEST | {"rows": []})}, "does not count"),
        ({"teams.jsonl": None}, 'it has no "teams.jsonl"'),
        ({"teams.jsonl": "{}\n"}, "has 1 of the 2 rows"),
        ({"teams.jsonl": "{}\n[]\n"}, "line 2 of teams.jsonl is not a JSON object"),
        ({"teams.jsonl": '{"id": NaN}'}, "line 1 of teams.jsonl is not a JSON object"),
        ({"teams.jsonl": "[" * 100_000}, "line 1 of teams.jsonl is not a JSON object"),
        ({"solutions/ab/../../x": ""}, "leaves its folder"),
        ({"/x": ""}, "leaves its folder"),
        ({"./spec.json": "[]"}, "twice"),
    ],
    ids=range(12),
)
def test_what_is_wrong_inside_an_export_is_named(tmp_path, changes, cause):
    assert is_export(path := zipped(tmp_path, MEMBERS | changes))
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:200], "is cut off"),
        (lambda data: data.replace(b"print(1)", b"print(2)"), "is damaged"),
        (lambda data: data.replace(b"\x14\x03\x14\0\0", b"\x14\x03\x14\0\1"), "is encrypted"),
        (lambda data: data.replace(b"\x03\x14\0\0\0\0", b"\x03\x14\0\0\0\x0c"), "compression"),
    ],
)
def test_what_is_wrong_with_its_zip_is_named(tmp_path, spoil, cause):
    path = zipped(tmp_path, MEMBERS)
    path.write_bytes(spoil(path.read_bytes()))
    assert is_export(path)
    assert cause in refusal(path)


def test_a_file_that_is_missing_or_no_zip_is_named(tmp_path):
    path = tmp_path / "run.zip"
    assert "No such file" in refusal(path)
    path.write_text("<html>Sign in</html>")
    assert "is not a zip" in refusal(path)


@pytest.mark.parametrize(
    ("limit", "path"),
    [
        ("MAX_TEXT_BYTES", "spec.json"),
        ("MAX_TEXT_BYTES", "teams.jsonl"),
        ("MAX_TABLE_BYTES", "teams.jsonl"),
        ("MAX_FOLDER_BYTES", "solutions/ab/large"),
    ],
)
def test_a_member_over_its_limit_is_refused(tmp_path, monkeypatch, limit, path):
    monkeypatch.setattr(export_reader, limit, 10**6)
    assert "over the limit of 1 MB" in refusal(zipped(tmp_path, MEMBERS | {path: " " * 2**20}))


def test_reading_an_export_needs_no_django():
    script = "import sys, teams.reporting.export_reader; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
