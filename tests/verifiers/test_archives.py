import io
import zipfile

import pytest

from inputs.faults import InputError
from verifiers import archives


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file


def link():
    entry = zipfile.ZipInfo("private")
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.mark.parametrize(
    ("names", "slug"),
    [
        (["problem.toml", "starter/a"], "upload"),
        (["My Task/", "My Task/problem.toml", "My Task/starter/a", "__MACOSX/._x"], "my-task"),
        (["t\\problem.toml", "t\\starter\\a", "t\\.DS_Store"], "t"),
    ],
)
def test_a_zip_gives_the_same_folder_however_it_was_made(names, slug):
    with archives.unzipped(zipped(dict.fromkeys(names, "")), "Upload.zip") as folder:
        found = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    assert (folder.name, found) == (slug, {"problem.toml", "starter", "starter/a"})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"../a": ""}, "reaches outside"),
        ({"/etc/a": ""}, "reaches outside"),
        ({"..\\a": ""}, "reaches outside"),
        ({link(): "/etc"}, "holds a link"),
        ({"a": "0" * 2_000}, "too large"),
        (None, "not a zip"),
    ],
)
def test_a_bad_zip_is_refused(monkeypatch, files, words):
    monkeypatch.setattr(archives, "MAX_FOLDER_BYTES", 1_000)
    source = zipped(files) if files else io.BytesIO(b"text")
    with pytest.raises(InputError, match=words), archives.unzipped(source, "a.zip"):
        pass
