"""A crawler follows what a visitor could press, with Django's client, and lists the dead ends."""

import re
from collections import deque
from copy import deepcopy
from html.parser import HTMLParser
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit

from django.db import transaction
from django.urls import Resolver404, resolve

DEAD = (401, 403, 404, 405, 500)
SIGN_IN = ("POST", "/sign-in")  # which rightly refuses an empty form
# These pages differ most from row to row, so each is visited. Of any other, one of a kind is.
EACH_VISITED = ("experiment", "team", "submission")


class Page(HTMLParser):
    """A page's `ids` are its anchors, and its `ways` are each a method and an address."""

    def __init__(self, address, response):
        super().__init__()
        self.address, self.status = address, response.status_code
        self.template = response.templates[0].name if response.templates else None
        self.ids, self.ways, self.ways_in_main = set(), [], []
        self.method, self.in_main, self.query = "GET", False, None
        downloaded = response.get("Content-Disposition", "").startswith("attachment")
        if response["Content-Type"].startswith("text/html") and not downloaded:
            self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.ids.add(given.get("id"))
        self.in_main |= tag == "main"
        if tag == "form":
            self.method = given.get("method", "get").upper()
            self.query = [] if self.method == "GET" else None
            self.actions = [given.get("action", "")]
        elif tag == "input" and given.get("type") == "hidden" and self.query is not None:
            self.query.append((given["name"], given.get("value", "")))
        if "formaction" in given:
            self.actions.append(given["formaction"])
        for name in ("href", "src", "hx-get", "hx-post"):
            if name in given and tag not in ("link", "script"):
                self._add("POST" if name == "hx-post" else "GET", given[name])

    def handle_endtag(self, tag):
        for action in self.actions if tag == "form" else []:
            self._add(self.method, action + (f"?{urlencode(self.query)}" if self.query else ""))

    def _add(self, method, target):
        address = urljoin(self.address, target)
        if not urlsplit(address).netloc and not address.startswith("/static/"):
            self.ways.append((method, address))
            self.ways_in_main += [address] * self.in_main


def crawl(client, *starts):
    """Return the pages that were reached by their addresses, and a line for each dead end.

    A start may be an error page. Forms are sent empty, and what they do is undone.
    """
    pages = {start: Page(start, client.get(start)) for start in starts}
    unread, tried, dead_ends = deque(pages.values()), set(), []
    while unread:
        page = unread.popleft()
        for method, target in page.ways:
            address, _, anchor = target.partition("#")
            own_anchor = anchor and address == page.address
            if not own_anchor and (kind := _kind(method, target)) in tried:
                continue
            if (method, address) == SIGN_IN:
                continue
            if method == "POST":
                reached = Page(address, _post_and_undo(client, address))
            elif not (reached := page if own_anchor else pages.get(address)):
                response = client.get(address, follow=True)
                final = response.redirect_chain[-1][0] if response.redirect_chain else address
                reached = pages[address] = Page(final.partition("#")[0], response)
                unread.append(reached)
            if not own_anchor:
                tried.add(kind)
            if reached.status in DEAD and not own_anchor:
                dead_ends.append(f"{page.address} offers {method} {target}: {reached.status}")
            elif anchor and method == "GET" and unquote(anchor) not in reached.ids:
                dead_ends.append(f"{page.address} offers {target}, which has no such anchor")
    return pages, dead_ends


def _kind(method, target):
    parts = urlsplit(target)
    try:
        route = resolve(parts.path).url_name
    except Resolver404:
        return method, target
    keys = frozenset(key for key, _ in parse_qsl(parts.query))
    each = route in EACH_VISITED and not keys
    return method, parts.path if each else route, keys, re.sub(r"\d+", "", parts.fragment)


def _post_and_undo(client, address):
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        response = client.post(address)
        transaction.set_rollback(True)
    client.cookies = cookies
    return response
