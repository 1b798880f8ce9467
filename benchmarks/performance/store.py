"""This part times pages, the report and the export, with 1,000 runs and a million steps stored."""

import time
import urllib.request
from collections.abc import Iterator

import psutil

from benchmarks.performance import browser, system
from benchmarks.performance.figures import Figure, percentile
from tests.support.stack import DIRECT

PAGES = (
    *("/experiments", "/experiments?q=trial&sort=best", "/launch", "/problems", "/models"),
    *("/experiments/{run}", "/experiments/{run}/chart", "/teams/{team}", "/agents/{agent}"),
    *("/teams/{team}/submissions", "/submissions/{submission}", "/teams/{team}/diffusion"),
    *("/experiments/{run}/forums", "/teams/{team}/timeline", "/teams/{team}/posts"),
)
REPORTS = ("/experiments/{run}/report", "/experiments/{run}/plan", "/experiments/{run}/diffusion")


def measure() -> Iterator[Figure]:
    with system.running() as pat:
        printed = browser.in_django(pat, "from benchmarks.performance.seeding import fill; fill()")
        ids = dict(zip(("run", "team", "agent", "submission"), printed.split(), strict=True))
        pat.wait_for_index()  # as building it would slow the pages
        pat.query("VACUUM ANALYZE")
        headers = {"Cookie": browser.cookies(pat, 1)[0]}

        def load(path: str) -> float:
            began = time.monotonic()
            response = pat.api("GET", path.format(**ids), headers=headers)
            if response.status_code != 200:
                raise SystemExit(f"{path} answered {response.status_code}:\n{pat.log()}")
            return (time.monotonic() - began) * 1000

        for path in PAGES:
            load(path)  # the first compiles its templates
            yield Figure(
                f"{path}, p95", percentile((load(path) for _ in range(21)), 0.95), "ms", 300
            )
        for path in REPORTS:
            most = 300 if "diffusion" in path else 2_000
            yield Figure(f"{path}, worst of 3", max(load(path) for _ in range(3)), "ms", most)

        web, began = psutil.Process(pat.pids()["web"]), time.monotonic()
        before = peak = web.memory_info().rss
        export = urllib.request.Request(f"{pat.url}/experiments/{ids['run']}/export", None, headers)
        with DIRECT.open(export, timeout=120) as download:
            while download.read1(2**16):
                peak = max(peak, web.memory_info().rss)
        yield Figure("export", time.monotonic() - began, "s")
        yield Figure("export: memory that the web process gained", (peak - before) / 1e6, "MB", 100)
