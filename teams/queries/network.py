"""These functions read what is open to agents, what never is, and what agents asked for."""

import math
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.db.models import Q, Sum

from sandbox.network.addresses import Address
from sandbox.network.guard import Cover, Server
from teams.analysis.warning import RunWarning, WarningKind
from teams.models import Agent, Experiment, SavedModel, WebServer
from teams.queries.problems import unpacked

DOCKER_PORTS = (2375, 2376)  # pat uses the engine's socket, but it may listen on these too
USUAL_PORTS = {"http": 80, "https": 443, "redis": 6379, "rediss": 6379, "unix": 6379}


def listed_for(experiment: Experiment) -> tuple[str, ...]:
    return unpacked(experiment.problem).config.agent.network


def warnings(listed: Sequence[str]) -> list[RunWarning]:
    """Return the warning that goes with a problem's list, unless the list is empty."""
    if not listed:
        return []
    text = (
        f"The problem opens the network to agents, at {', '.join(listed)}. This gives teams a way "
        "to meet, so they may not be independent, and a way to find published solutions."
    )
    return [RunWarning(WarningKind.OPEN_NETWORK, text)]


def totals(agent: Agent, until: float = math.inf) -> dict[str, int]:
    """Sum up the agent's requests, as `requests`, `refused`, `bytes_sent` and `bytes_received`."""
    return agent.network_requests.filter(at__lte=until).aggregate(
        requests=Sum("count", default=0),
        refused=Sum("count", filter=Q(allowed=False), default=0),
        bytes_sent=Sum("sent", default=0),
        bytes_received=Sum("received", default=0),
    )


def own_servers() -> set[Server]:
    """Return the servers that agents must not reach, whatever their problem lists."""
    webs = list(WebServer.objects.all())
    listeners = [
        *(Address(host, web.port) for web in webs for host in web.hosts),
        *_postgres(),
        _address_in(settings.PAT_REDIS_URL),
        *(Address("localhost", port) for port in DOCKER_PORTS),
    ]
    if (shared := settings.PAT_SHARED_SERVERS) and shared.address:
        listeners += [
            Address(shared.address, port) for port in (shared.postgres_port, shared.redis_port)
        ]
    public = [
        _address_in(url) for url in {settings.PAT_PUBLIC_URL, *(w.public_url for w in webs)} if url
    ]
    # Behind NAT, the public name does not resolve to the machine that has the reverse proxy.
    beside = [Address(host, each.port) for each in public for web in webs for host in web.hosts]
    public += [address for address in beside if address.ip]
    public += [Address(address.host, USUAL_PORTS["http"]) for address in public]
    models = SavedModel.objects.values_list("config__base_url", flat=True).distinct()
    return {
        *(Server(address, Cover.EVERY_PRIVATE) for address in listeners),
        *(Server(address, Cover.ITS_OWN) for address in public),
        *(Server(_address_in(url), Cover.ITS_PRIVATE) for url in models if url),
    }


def _postgres() -> Iterator[Address]:
    """Yield the server in use, and each one that the settings name as a stand-by."""
    connection.ensure_connection()
    used, given = connection.connection.info, connection.settings_dict
    hosts = {used.hostaddr, *given["HOST"].split(",")}
    ports = {used.port, *(int(port) for port in str(given["PORT"]).split(",") if port)}
    for host in hosts:
        is_socket = not host or host.startswith(("/", "@"))
        yield from (Address("localhost" if is_socket else host, port) for port in ports)


def _address_in(url: str) -> Address:
    parts = urlsplit(url)
    host = (parts.hostname or "localhost").removesuffix(".")
    return Address(host, parts.port or USUAL_PORTS[parts.scheme])
