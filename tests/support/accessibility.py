"""These checks say what would keep someone from using the page that a tab shows."""

from axe_playwright_python.base import AXE_SCRIPT

SERIOUS = ("serious", "critical")
# Only the faults come back, as carrying axe's whole report out of the browser is slow.
# With `preload`, axe would fetch the stylesheet, which the pages' policy refuses.
VIOLATIONS = """async () => {
    const options = {preload: false, reporter: "no-passes", resultTypes: ["violations"]};
    return (await axe.run(options)).violations;
}"""


def faults_of_access(page):
    """Return a line for each serious fault that axe finds, and one if the page is too wide."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    faults = [
        f"{each['id']}: {[node['html'][:120] for node in each['nodes'][:2]]}"
        for each in page.evaluate(VIOLATIONS)
        if each["impact"] in SERIOUS
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append("It runs off the screen.")
    return faults
