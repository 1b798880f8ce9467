"""This part leaves a busy run's pages open in Chromium, and samples what they hold."""

import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil
from playwright.sync_api import Playwright, sync_playwright

from benchmarks.performance import browser, model, system, viewers
from benchmarks.performance.figures import Figure
from tests.support.chromium import find_chromium

SAMPLES = 20
PATIENCE_MS = 300_000
COUNT_UPDATES = "window.updates = 0; addEventListener('htmx:afterSwap', () => window.updates++)"
UNITS = {"JS heap": "MB", "DOM nodes": "", "listeners": "", "renderer": "MB"}


class Tab:
    """Each tab has a browser of its own, so that the renderer is its alone."""

    def __init__(self, playwright: Playwright, url: str, cookie: str, path: str) -> None:
        chromium = playwright.chromium.launch(
            executable_path=find_chromium(playwright), timeout=PATIENCE_MS
        )
        context = chromium.new_context()
        context.set_default_timeout(PATIENCE_MS)
        name, _, value = cookie.partition("=")
        context.add_cookies([{"name": name, "value": value, "url": url}])
        context.add_init_script(COUNT_UPDATES)
        self.page = context.new_page()
        self.page.goto(url + path)
        self.inspector = context.new_cdp_session(self.page)
        self.processes = chromium.new_browser_cdp_session()
        self.samples: list[dict[str, float]] = []

    def sample(self) -> dict[str, float]:
        self.inspector.send("HeapProfiler.collectGarbage")
        counts = self.inspector.send("Memory.getDOMCounters")
        heap = self.inspector.send("Runtime.getHeapUsage")["usedSize"]
        renderers = [0]
        for each in self.processes.send("SystemInfo.getProcessInfo")["processInfo"]:
            with suppress(psutil.Error):
                if each["type"] == "renderer":
                    renderers.append(psutil.Process(each["id"]).memory_info().rss)
        values = heap / 1e6, counts["nodes"], counts["jsEventListeners"], max(renderers) / 1e6
        self.samples.append(dict(zip(UNITS, values, strict=True)))
        return self.samples[-1]

    def figures(self, name: str) -> Iterator[Figure]:
        """A sample may catch an update half done, so each figure is the median of a quarter."""
        yield Figure(f"{name}: updates", self.page.evaluate("window.updates"))
        quarter = SAMPLES // 4
        for measured, unit in UNITS.items():
            values = [sample[measured] for sample in self.samples]
            for which, start in (("second", quarter), ("last", 3 * quarter)):
                median = statistics.median(values[start : start + quarter])
                yield Figure(f"{name}: {measured}, {which} quarter", median, unit)


def measure(minutes: int) -> Iterator[Figure]:
    with (
        model.serving(viewers.working(20)) as url,
        system.running() as pat,
        sync_playwright() as playwright,
    ):
        cookie = browser.cookies(pat, 1)[0]
        run = pat.launch(url, 5, 3, time_limit=f"{minutes + 30}m")
        team = pat.query("SELECT min(id) FROM teams_team")[0][0]
        paths = {
            "Overview": f"/experiments/{run}",
            "team": f"/teams/{team}",
            "team, following": f"/teams/{team}",
        }
        tabs = {name: Tab(playwright, pat.url, cookie, path) for name, path in paths.items()}
        tabs["team, following"].page.locator("#follow").click()
        began = time.monotonic()
        for number in range(1, SAMPLES + 1):
            due = began + minutes * 60 * number / SAMPLES
            # Playwright reads the browsers' messages only while it is being called.
            tabs["team"].page.wait_for_timeout(max(due - time.monotonic(), 0) * 1000)
            for name, tab in tabs.items():
                held = ", ".join(f"{what} {value:,.1f}" for what, value in tab.sample().items())
                print(
                    f"  {(time.monotonic() - began) / 60:5.1f} min, {name}: {held}", file=sys.stderr
                )
        if pat.query("SELECT status FROM teams_experiment") != [("running",)]:
            raise SystemExit("The run did not last as long as the tabs were open.")
        for name, tab in tabs.items():
            yield from tab.figures(name)
        posts, submissions = pat.query(
            "SELECT (SELECT count(*) FROM forum_post), count(*) FROM teams_submission"
        )[0]
    yield Figure("posts in the run", posts)
    yield Figure("submissions in the run", submissions)
