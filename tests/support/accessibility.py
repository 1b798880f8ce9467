"""These checks say what would keep someone from using the page that a tab shows."""

from axe_playwright_python.sync_playwright import Axe

SERIOUS = ("serious", "critical")


def faults_of_access(page):
    """Return a line for each serious fault that axe finds, and one if the page is too wide."""
    # axe would fetch the stylesheet, which the pages' policy refuses.
    found = Axe().run(page, options={"preload": False, "resultTypes": ["violations"]})
    faults = [
        f"{each['id']}: {[node['html'][:120] for node in each['nodes'][:2]]}"
        for each in found.response["violations"]
        if each["impact"] in SERIOUS
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append("It runs off the screen.")
    return faults
