import shutil

import pytest
from pydantic import ValidationError

from sandbox import conda, inventory, open_sandbox, pinning
from sandbox.environments import PackageRequest
from sandbox.packages import Packages
from sandbox.protocol import Command, SandboxError
from tests.support.caches import empty_cache

OLD_NUMPY = "2.4.0"


@pytest.fixture(scope="module")
def older(cache_dir, environment):
    """The base as it was when NumPy was older."""
    solve = conda.solver(PackageRequest.of().conda, cache_dir)
    return inventory.installed(environment).replace(conda=solve([("numpy", OLD_NUMPY)]))


def fake_environment(cache, name, records, distributions=()):
    """`records` gives the text of each of conda's files."""
    folder = cache / "environments" / name
    (folder / "conda-meta").mkdir(parents=True)
    for record, text in records.items():
        (folder / "conda-meta" / f"{record}.json").write_text(text)
    for package, version, installer in distributions:
        info = folder / f"lib/python3.12/site-packages/{package}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (info / "INSTALLER").write_text(f"{installer}\n")
    (folder / ".complete").touch()
    return folder


def test_what_pip_added_is_told_from_what_conda_brought(tmp_path):
    records = {"numpy-2.5.0-py312_0": "", "an-old-one-1!2.0-0": '"x/old-2.0.dist-info/INSTALLER"'}
    distributions = [("numpy", "1.26.4", "pip"), ("old", "2.0", "pip"), ("A_b", "3", "pip")]
    found = inventory.installed(fake_environment(tmp_path, "e", records, distributions))
    assert found.conda == {"an-old-one": "1!2.0=0", "numpy": "2.5.0=py312_0"}
    assert found.pip == {"a-b": "3", "numpy": "1.26.4"}
    assert found.versions["numpy"] == "1.26.4"


def test_only_a_complete_environment_with_the_same_builds_is_used_again(tmp_path):
    first = fake_environment(tmp_path, "a", {"numpy-2.5.0-mkl_0": ""})
    wanted = inventory.installed(first)
    shutil.rmtree(first)
    fake_environment(tmp_path, "a", {"numpy-2.5.0-openblas_0": ""})
    fake_environment(tmp_path, "b", {"numpy-2.5.0-mkl_0": ""}, [("six", "1.0", "pip")])
    (fake_environment(tmp_path, "c", {"numpy-2.5.0-mkl_0": ""}) / ".complete").unlink()
    right = fake_environment(tmp_path, "d", {"numpy-2.5.0-mkl_0": ""})
    assert pinning.reproduce(wanted, PackageRequest.of(), tmp_path) == right


@pytest.mark.parametrize(
    "field",
    [
        {"conda": {"other::numpy": "1=0"}},
        {"conda": {"numpy": "1"}},
        {"pip": {"--index-url": "1"}},
        {"pip": {"six": "1 @ file:///six"}},
        {"image": "gcc:14"},
    ],
)
def test_a_record_holds_only_names_and_exact_versions(field):
    with pytest.raises(ValidationError):
        Packages.model_validate({"platform": "linux-64", "conda": {}} | field)


@pytest.mark.heavy
@pytest.mark.parametrize("platform", [None, "linux-elsewhere"])
def test_an_older_numpy_is_installed_again(older, platform, cache_dir, tmp_path, monkeypatch):
    cache, record = empty_cache(tmp_path / "cache", cache_dir, monkeypatch), older
    if platform:
        builds = {name: f"{version}=theirs_0" for name, version in older.versions.items()}
        record = older.replace(platform=platform, conda=builds | {"only-there": "1=0"})
    environment = pinning.reproduce(record, PackageRequest.of(), cache)
    script = "python -c 'import numpy; print(numpy.__version__)'"
    (tmp_path / "work").mkdir()
    command = Command(script, tmp_path / "work", environment, 60)
    assert open_sandbox("bubblewrap", cache_dir).run(command).output.strip() == OLD_NUMPY
    found = inventory.installed(environment)
    assert found.versions == older.versions
    assert platform or found == older


@pytest.mark.heavy
def test_a_version_that_this_platform_lacks_is_refused(older, cache_dir):
    record = older.replace(platform="linux-elsewhere", conda=older.conda | {"sed": "0.0.1=0"})
    with pytest.raises(SandboxError, match=r"can't have sed 0\.0\.1\. Use a linux-elsewhere"):
        pinning.reproduce(record, PackageRequest.of(), cache_dir)


@pytest.mark.heavy
def test_new_wishes_change_only_what_they_must(older, cache_dir):
    found = pinning.nearest(older, PackageRequest.of(conda=["jq", "which=2.21"]), cache_dir)
    assert "jq" in found.conda
    moved = {name for name, pin in older.conda.items() if found.conda[name] != pin}
    assert (moved, found.versions["which"]) == ({"which"}, "2.21")


@pytest.mark.heavy
def test_new_pip_wishes_change_only_what_they_must(environment, cache_dir):
    pip = {"python-dateutil": "2.8.1", "six": "1.15.0", "packaging": "24.0", "unwanted": "1"}
    before = inventory.installed(environment).replace(pip=pip)
    found = pinning.nearest(before, PackageRequest.of(pip=["python-dateutil==2.8.2"]), cache_dir)
    assert found.pip == {"python-dateutil": "2.8.2", "six": "1.15.0", "packaging": "24.0"}
    assert found.conda == before.conda
