"""The moment of a replay is added to a page's links once it is rendered, so no template need care.

Text from users and agents has its `<` escaped, so whatever looks like a tag here is one.
"""

import re
from collections.abc import Collection
from html import escape, unescape
from urllib.parse import urljoin, urlsplit

from teams.models import Experiment, Team

FROM_TEAM = {"team": "pk", "agent": "agents", "submission": "submissions"}

# Every tag is matched whole, so that nothing inside an attribute's value can pass for one.
_TAG = re.compile(r"""<(\w++)(?:"[^"]*+"|'[^']*+'|[^"'>])*+>""")
_ATTRIBUTE = re.compile(r"""([\w:-]++)(?:="([^"]*+)"|='[^']*+')?""")
_LEFT_ALONE = {"download", "data-leaves-replay"}
_PART_OF_RUN = re.compile(r"/(experiment|team|agent|submission)s/([0-9]{1,18})(?:/|$)")

Part = tuple[str, int]  # its kind and its id


def written(run_at: float, seconds_before: float = 0) -> str:
    """Write a time of the run for the address of a page whose clock began so much later."""
    return f"{max(run_at - seconds_before, 0):.6f}".rstrip("0").rstrip(".")


def carry(page: str, path: str, experiment: Experiment, run_at: float) -> str:
    """Add the moment to the page's GET forms, and to its links to the parts of the run."""
    addresses = {tag[0]: _address(tag[0]) for tag in _TAG.finditer(page) if tag[1] == "a"}
    parts = {tag: _part(urljoin(path, address)) for tag, address in addresses.items() if address}
    own = _part(path)
    began = _beginnings(experiment, {part for part in (own, *parts.values()) if part})
    field = f'<input type="hidden" name="at" value="{written(run_at, began[own] if own else 0)}">'

    def carried(tag: re.Match[str]) -> str:
        if tag[1] == "form" and _attributes(tag[0]).get("method") != "post":
            return tag[0] + field
        if not (part := parts.get(tag[0])) or part not in began:
            return tag[0]
        address = addresses[tag[0]]
        timed = _with_moment(address, written(run_at, began[part]))
        return tag[0].replace(f'href="{address}"', f'href="{timed}"', 1)

    return _TAG.sub(carried, page)


def _attributes(tag: str) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(tag))


def _address(link: str) -> str:
    """Return where on this server the link leads, or "" if it is not to carry the moment."""
    given = _attributes(link)
    address = given.get("href", "")
    local = address.startswith(("/", "?")) and not address.startswith("//")
    return address if local and not _LEFT_ALONE & given.keys() else ""


def _with_moment(address: str, at: str) -> str:
    """The address is as it stands in HTML, and so is the result."""
    url = urlsplit(unescape(address))
    others = [pair for pair in url.query.split("&") if pair and not pair.startswith("at=")]
    return escape(url._replace(query="&".join([*others, f"at={at}"])).geturl())


def _part(address: str) -> Part | None:
    found = _PART_OF_RUN.match(re.split("[?#]", address)[0])
    return (found[1], int(found[2])) if found else None


def _beginnings(experiment: Experiment, parts: Collection[Part]) -> dict[Part, float]:
    """Map those of the parts that are the run's own to the time at which their clock began."""
    began = {("experiment", experiment.pk): 0.0}
    for kind, path in FROM_TEAM.items():
        ids = [pk for each, pk in parts if each == kind]
        teams = Team.objects.filter(experiment=experiment, **{f"{path}__in": ids})
        began |= {(kind, pk): before for pk, before in teams.values_list(path, "seconds_before")}
    return began
