import pytest

from sandbox import environments
from sandbox.environments import prepare
from sandbox.protocol import Command, SandboxError


def test_requirements_that_the_base_meets_reuse_it(cache_dir, environment):
    assert prepare(cache_dir, pip=["SciPy", "numpy>=1.20"], conda=["numpy"]) == environment


def test_imports_need_no_compiling(sandbox, environment, tmp_path):
    script = "python -v -c 'import scipy.optimize' 2>&1 | grep '^# code object from' > loaded"
    sandbox.run(Command(script, tmp_path, environment, 60))
    loaded = (tmp_path / "loaded").read_text().splitlines()
    assert len(loaded) > 100
    assert [line for line in loaded if not line.endswith(".pyc'")] == []


@pytest.mark.parametrize(
    "requirement", ["", "-e .", "./folder", "a @ file:///a", "a.tar.gz", "a.zip[b]", "a\nb"]
)
def test_only_named_requirements_are_taken(tmp_path, requirement):
    with pytest.raises(SandboxError, match="not a pip requirement"):
        prepare(tmp_path, pip=[requirement])


@pytest.mark.heavy
def test_added_packages_work_from_a_cache_with_a_space(sandbox, cache_dir, tmp_path):
    cache = tmp_path / "a cache"
    cache.mkdir()
    (cache_dir / "conda").mkdir(exist_ok=True)
    (cache / "conda").symlink_to(cache_dir / "conda")
    environment = prepare(cache, pip=["tabulate"], conda=["jq"])
    (tmp_path / "work").mkdir()
    script = "jq -n 6*7 | tabulate -f plain"
    assert sandbox.run(Command(script, tmp_path / "work", environment, 60)).output == "42\n"


@pytest.mark.heavy
def test_a_requirement_that_cannot_be_met_gets_the_remedy(cache_dir):
    with pytest.raises(SandboxError, match=r"(?s)numpy==9999.*Check the names"):
        prepare(cache_dir, pip=["numpy==9999"])


@pytest.mark.parametrize("whole_environment", [True, False])
def test_a_failure_of_pip_does_not_show_the_address_of_its_index(
    whole_environment, tmp_path, monkeypatch
):
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(
        "#!/bin/sh\n"
        'echo "WARNING: Retrying after connection broken: /the-key/simple/absent/" >&2\n'
        "echo 'ERROR: HTTP error 403 while getting https://index.invalid/the-key/a.whl' >&2\n"
        "exit 1\n"
    )
    python.chmod(0o755)
    monkeypatch.setattr(environments, "prepare", lambda cache_dir: tmp_path)

    with pytest.raises(SandboxError, match=r"absent.*HTTP error 403") as caught:
        if whole_environment:
            environments.finish(tmp_path, ["absent"])
        else:
            environments.unpack_wheel("absent", tmp_path / "wheel", tmp_path)

    assert "the-key" not in str(caught.value)
