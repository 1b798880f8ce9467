"""The part of a problem that may be published is what its agents were given.

A scorer can hold answers just as `private/` can. So the public files are picked one by one, and
everything else is left out.
"""

import json

import tomli_w

from sandbox.files import File, Files
from teams.reporting.redaction import REMOVED
from verifiers.problem import CONFIG_FILE, Problem
from verifiers.sources import SOURCES_FILE


def public_part(problem: Problem) -> Files:
    """Return the public files and the settings, less comments, host paths and scoring commands."""
    files = problem.snapshot()
    public = {path: file for path, file in files.items() if problem.is_public(path)}
    settings = problem.config.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    sources = problem.sources.model_dump(mode="json")
    for data in (*settings.get("data", {}).values(), *sources["data"].values()):
        data["path"] = REMOVED
    for step in settings.keys() & {"prepare", "score", "picture"}:
        settings[step]["command"] = REMOVED
    if "starter" in settings:
        settings["starter"]["git"] = REMOVED
    public[CONFIG_FILE] = File(tomli_w.dumps(settings).encode())
    if SOURCES_FILE in files:
        public[SOURCES_FILE] = File(json.dumps(sources).encode())
    return public
