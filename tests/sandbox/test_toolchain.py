"""The toolchain's programs really work, in each kind of sandbox."""

import pytest

from sandbox import inventory, overlays, toolchain
from sandbox.files import FilesError
from sandbox.protocol import Command, SandboxError

pytestmark = pytest.mark.heavy

NUMBA = """python -c '
import numba, numpy
@numba.njit
def total(values):
    return sum([value * value for value in values])
print(total(numpy.arange(4)), numpy.__file__.startswith("/opt/env/"))'"""
C = r"""cat >a.c <<END
#include <math.h>
#include <stdio.h>
int main(int n, char **arguments) {
    int sum = 0;
    #pragma omp parallel for reduction(+:sum)
    for (int i = 0; i < 10; i++) sum += i;
    printf("%d %.0f\n", sum, sqrt(n * 49));
}
END
"""
CPP = r"""cat >b.cpp <<END
#include <iostream>
int main() { try { throw std::string("thrown\n"); } catch (std::string s) { std::cout << s; } }
END
"""


@pytest.fixture(scope="session")
def chosen(environment, cache_dir):
    return toolchain.choose(environment, cache_dir)


@pytest.fixture
def run(sandbox, environment, cache_dir, chosen, tmp_path):
    built = toolchain.build(chosen, environment, cache_dir)

    def run(script, *, scored=False):
        command = Command(script, tmp_path, environment, 300)
        return sandbox.run(command if scored else built.given_to(command)).output

    return run


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        (f"{C}make -s a CFLAGS=-fopenmp LDLIBS=-lm && ./a", "45 7\n"),
        (f"{CPP}c++ -c b.cpp && ar rc b.a b.o && g++ b.a && ./a.out", "thrown\n"),
        ("git init -q; echo >f; git add f; git commit -qm One; git log --format=%s", "One\n"),
        ("echo needle >hay; rg ne+dle", "hay:needle\n"),
        (f"PYTHONPATH=elsewhere {NUMBA}", "14 True\n"),
    ],
    ids=["c", "c++", "git", "ripgrep", "numba"],
)
def test_its_programs_work(run, script, printed):
    assert run(script) == printed


def test_an_agent_can_tell_what_will_work_when_it_is_scored(run):
    trial = "bash -c 'type -p gcc rg; python -c \"import numba\" 2>&1 | tail -1; ./a.out'"
    expected = "ModuleNotFoundError: No module named 'numba'\n45 7\n"
    assert run(f"{C}gcc -static a.c -lm && without-toolchain {trial}") == expected
    assert run(trial, scored=True) == expected


def test_it_holds_just_the_recorded_packages_or_is_refused(chosen, environment, cache_dir):
    built = toolchain.build(chosen, environment, cache_dir)
    programs, wheels = built.mounts.values()
    assert inventory.installed(programs).conda == chosen.conda
    assert {path.stem for path in wheels.glob("*.dist-info")} == {
        f"{name}-{version}" for name, version in chosen.pip.items()
    }
    with pytest.raises(SandboxError, match=r"no longer offers ripgrep 0\.0\.1"):
        toolchain.build(chosen.replace(conda={"ripgrep": "0.0.1=0"}), environment, cache_dir)


def test_where_no_numba_fits_the_programs_come_without_it(
    chosen, environment, cache_dir, monkeypatch
):
    unfit = inventory.installed(environment).replace(pip={"llvmlite": "0.0.1"})
    monkeypatch.setattr(inventory, "installed", lambda environment: unfit)

    def resolve(base, requirements, constraints):
        assert constraints == {"numpy": unfit.versions["numpy"], "llvmlite": "0.0.1"}
        raise FilesError("ResolutionImpossible")

    monkeypatch.setattr(overlays, "resolve", resolve)
    assert toolchain.choose(environment, cache_dir) == chosen.replace(pip={})
