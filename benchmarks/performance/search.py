"""This part indexes many steps of varied text, and times searches with the index and without."""

import time
from collections.abc import Iterator
from urllib.parse import urlencode

from benchmarks.performance import browser, system
from benchmarks.performance.figures import Figure, percentile

PHRASES = {
    "a common word": "return",
    "a rare word": "quokka",
    "a rare phrase of common words": "if not return self",
    "an absent word": "quagga",
    "an absent word of common parts": "selfing",
    "one common letter": "e",
    "two absent letters": "qj",
    "one absent sign": "☂",
}
FILL = "from benchmarks.performance.seeding import fill_with_code; fill_with_code({steps})"
INDEX_BYTES = "SELECT pg_total_relation_size('teams_searchshard')"
LOADS = 5


def measure(steps: int) -> Iterator[Figure]:
    with system.running() as pat:
        run = int(browser.in_django(pat, FILL.format(steps=steps)))
        pat.query("VACUUM ANALYZE")
        headers = {"Cookie": browser.cookies(pat, 1)[0]}

        def load(path: str, words: str) -> float:
            began = time.monotonic()
            response = pat.api("GET", f"{path}?{urlencode({'q': words})}", headers=headers)
            if response.status_code != 200:
                raise SystemExit(f"{path} answered {response.status_code}:\n{pat.log()}")
            return (time.monotonic() - began) * 1000

        before, began = pat.cpu(), time.monotonic()
        pat.wait_for_index()
        yield Figure("until the reconciler has built the index", time.monotonic() - began, "s")
        used = pat.cpu() - before
        yield Figure(
            "its CPU for a step", (used["reconciler"] + used["postgres"]) * 1e3 / steps, "ms"
        )
        yield Figure("its size for a step", pat.query(INDEX_BYTES)[0][0] / steps, "B")
        load("/search", "warm")
        for name, words in PHRASES.items():
            paths = ("/search", f"/experiments/{run}/search")
            times = [percentile((load(path, words) for _ in range(LOADS)), 0.5) for path in paths]
            yield Figure(name, max(times), "ms", 300)
        pat.query("DELETE FROM teams_searchshard; DELETE FROM teams_searchsegment")
        yield Figure("an absent word, with no index", load("/search", "quagga"), "ms")
