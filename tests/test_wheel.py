"""The wheel, installed with no development packages and used far from the checkout."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path

import pytest

from tests.support import wheels
from tests.support.model_server import ModelServer, in_turn, use
from tests.support.stack import DIRECT

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[1]
PACKAGES = ["pat", "pat_web", "teams", "forum", "verifiers", "llm", "sandbox", "inputs"]


def source_files(*folders):
    listed = wheels.output_of("git", "ls-files", "-z", "-co", "--exclude-standard", *folders)
    return {name for name in listed.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return wheels.stack(tmp_path_factory.mktemp("elsewhere"))


def test_the_wheel_holds_every_file_of_the_product_and_no_other():
    with zipfile.ZipFile(wheels.built()) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assets = {f"pat_web/{name}" for name in source_files("templates", "static")}
    assert packed == source_files(*PACKAGES) | assets


def test_run_needs_no_server_and_up_then_shows_what_it_did(installed):
    with ModelServer(in_turn(use("submit"))) as server:
        (installed.folder / "first.toml").write_text(f"""
            name = "From the wheel"
            problem = "circle-packing"
            time_limit = "3m"
            max_steps = 1
            preflight = false
            model = {{ name = "m", base_url = "{server.url}" }}
            arms = [{{ team_size = 2 }}, {{ team_size = 1, harness = "search" }}]
        """)
        done = installed.pat("run", "first.toml", "--json")

    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [arm["teams"][0]["score"] > 2 for arm in result["arms"]] == [True, True]

    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with installed:
        with browser.open(installed.sign_in_url) as page:
            fields = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.read().decode())
        browser.open(f"{installed.url}/sign-in", urllib.parse.urlencode(fields).encode()).close()
        run = f"{installed.url}/experiments/{result['id']}"
        for address in run, f"{run}/report":
            with browser.open(address) as page:
                assert "From the wheel" in page.read().decode()
        for name in source_files("static"):
            with DIRECT.open(f"{installed.url}/{name}") as served:
                assert served.read() == (ROOT / name).read_bytes()
        problems = installed.api("GET", "/api/problems").json()["items"]
        script = f"from pat import Client; print(Client().run({result['id']})._repr_html_())"
        drawn = subprocess.check_output(
            [wheels.python(), "-c", script], cwd=installed.folder, env=installed.env, text=True
        )

    assert "From the wheel" in drawn
    bundled = ROOT.glob("verifiers/bundled/*/problem.toml")
    assert {each["slug"] for each in problems} == {file.parent.name for file in bundled}
