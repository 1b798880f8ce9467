import pytest

from tests.support.repositories import write_repository
from verifiers.scaffolding.dependencies import needed_by
from verifiers.scaffolding.project import Project

TESTS = {"tests/test_a.py": "import os, yaml\nfrom dateutil import tz\nimport unheard_of\n"}
PYPROJECT = """
[project]
name = "My.Lib"
dependencies = ["attrs>=23", "tomli; python_version < '3.11'"]
[project.optional-dependencies]
fast = ["ujson"]
docs = ["sphinx"]
test = ["my-lib[fast]", "attrs==1"]
[dependency-groups]
shared = ["six"]
bench = [{ include-group = "shared" }, { include-group = "bench" }]
dev = ["pytest>=8", "pytest-cov", "ruff", "PyYAML", "python-dateutil"]
"""
POETRY = """
[tool.poetry.dependencies]
python = "^3.9"
a = "^1.2"
b = { version = "~2.3.1", extras = ["x"] }
c = { version = "*", optional = true }
d = "^0.4.1"
[tool.poetry.group.test.dependencies]
e = "1.0"
"""


@pytest.fixture
def needs(tmp_path):
    def needs(files, command="./bench"):
        return needed_by(Project.at(write_repository(tmp_path, files), "HEAD"), [command])

    return needs


def test_packages_are_the_required_ones_and_those_that_tests_use(needs):
    found = needs(TESTS | {"pyproject.toml": PYPROJECT}, "python -m pytest")
    assert found.pip == [
        *("attrs>=23", "pytest-cov", "pytest>=8", "python-dateutil", "PyYAML", "six"),
        *('tomli; python_version < "3.11"', "ujson"),
    ]
    assert (found.conda, found.left) == ([], [])


@pytest.mark.parametrize(
    ("files", "pip"),
    [
        (
            {"pyproject.toml": POETRY},
            ["a==1.*,>=1.2", "b[x]==2.3.*,>=2.3.1", "d==0.4.*,>=0.4.1", "e==1.0"],
        ),
        (
            {
                "requirements.txt": "\ufeffa==1 \\\r\n  --hash=0\r\n-r deps/b.in\r\n-e .\r\n",
                "deps/b.in": "b  # why\n-r ../requirements.txt\n--index-url x",
                "requirements-dev.txt": "black\npyyaml",
                "tests/requirements.txt": "c",
                "docs/requirements.txt": "sphinx",
            },
            ["a==1", "b", "c", "pyyaml"],
        ),
        (
            {"setup.cfg": "[options]\ninstall_requires =\n a\n[options.extras_require]\ntests = b"},
            ["a", "b"],
        ),
        (
            {"setup.py": "A = ['a']\nsetup(install_requires=A, tests_require=['b'], version=f())"},
            ["a", "b"],
        ),
        ({"Pipfile": '[packages]\na = "*"\n[dev-packages]\npyyaml = ">=6"'}, ["a", "pyyaml>=6"]),
        ({"tox.ini": "[testenv]\ndeps =\n pyyaml\n py38: old\n mypy"}, ["pyyaml"]),
        ({}, []),
    ],
)
def test_each_usual_file_is_read(needs, files, pip):
    assert needs(TESTS | files).pip == pip


def test_what_pip_cannot_be_given_is_left_out_and_named_without_its_address(needs):
    found = needs({"requirements.txt": "a\nb @ git+https://me:KEY@host.invalid/b\n./c.whl"})
    assert found.pip == ["a"]
    assert "b @ git+…, ./c.whl" in found.left[0]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[project"},
        {"pyproject.toml": "project = 3"},
        {"pyproject.toml": "[project]\ndependencies = [3]"},
        {"setup.py": "print 'old'"},
        {"setup.cfg": "no section"},
    ],
)
def test_a_file_that_cannot_be_read_is_named(needs, files):
    assert needs(files).left[0].startswith(f"{next(iter(files))} can't be read")


@pytest.mark.parametrize(
    ("allowed", "conda"), [(">=3.9", []), (">=3.13", ["python=3.13"]), ("<3.12", ["python=3.11"])]
)
def test_python_is_one_that_the_project_allows(needs, allowed, conda):
    assert needs({"pyproject.toml": f'project.requires-python = "{allowed}"'}).conda == conda
