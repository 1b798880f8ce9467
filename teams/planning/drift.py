"""A launch takes the problem, models and prices of today. This says how a stored run's differed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from inputs.faults import InputError, all_of
from llm.model import ModelSpec
from llm.pricing import tariff_of
from llm.tariffs import Tariff
from teams.models import Arm, Experiment, MemberKind, SavedModel
from teams.queries.problems import catalog, unpacked
from teams.queries.saved_models import listed_models
from verifiers import differences

_PARTS = {
    "statement.md": "its statement",
    "problem.toml": "its settings",
    "starter": "its starter",
    "search": "its search move",
    "sample": "its sample",
    "examples": "its examples",
}


def since(run: Experiment, arms: Iterable[Arm]) -> list[str]:
    """Say what a launch of these arms would find changed. No sentence holds anything private."""
    kinds = MemberKind.objects.filter(arm__in=arms).select_related("saved_model", "arm")
    found = [*of_problem(run), *(said for kind in kinds for said in _of_kind(run, kind))]
    if run.judge and (now := successor(run.judge_model)):
        name = f"The scorer's model, “{now.label}”,"
        found += _of_model(name, run.judge, run.judge_tariff, now.spec)
    return list(dict.fromkeys(found))


def of_problem(run: Experiment) -> Iterator[str]:
    slug = run.problem.slug
    if parts := changed_parts(run):
        yield (
            f"The problem {slug} has changed since run {run.pk}, in {all_of(parts)}. "
            "A launch takes it as it is now, so scores may not be comparable."
        )
    if run.problem_id != run.launched_problem_id:
        which = "" if parts else " A launch takes the corrected one, which its agents lacked."
        yield f"Run {run.pk} was scored again, with another version of {slug}'s scorer.{which}"


def changed_parts(run: Experiment) -> list[str]:
    """Name what differs between the run's copy of a known problem and that problem now."""
    known = catalog()
    if not (now := known.known(run.spec["problem"])):
        return []
    try:
        then = unpacked(run.problem)
        paths = differences.between(then, now.folder, known.cache_dir)
    except (InputError, OSError):
        return ["files that can't be read"]
    parts = {_part(path, then.folder, now.folder) for path in paths}
    if now.sources.data and now.sources.data != then.sources.data:
        parts.add("its data")
    return sorted(parts)


def _part(path: str, *folders: Path) -> str:
    """Hidden files are not named. What is not a file at all has been put in words already."""
    if not any((folder / path).exists() for folder in folders):
        return path
    return _PARTS.get(path.split("/")[0], "its scorer")


def successor(model: SavedModel | None) -> SavedModel | None:
    """Return the saved model itself, under its present name, or else one that took its name."""
    if model is None or model.listed:
        return model
    return listed_models().filter(label=model.label).first()


def saved_as(run: Experiment, kind: MemberKind) -> str | None:
    """Return the name by which the run chose this kind's model, unless its file gave a table."""
    arm = run.spec["arms"][kind.arm.index]
    member = arm["members"][kind.index] if arm.get("members") else {}
    given = member.get("model") or arm.get("model") or run.spec.get("model")
    return given if kind.model and isinstance(given, str) else None


def _of_kind(run: Experiment, kind: MemberKind) -> Iterator[str]:
    if kind.model is None:
        return
    if not (label := saved_as(run, kind)):
        yield from _of_model(f"The model “{kind.model.name}”", kind.model, kind.tariff, kind.model)
    elif now := successor(kind.saved_model):
        name = f"The saved model “{label}”"
        if now.label != label:
            yield f"{name} is now named “{now.label}”."
        yield from _of_model(name, kind.model, kind.tariff, now.spec)
    else:
        yield f"The saved model “{label}” has been removed, with its key."


def _of_model(name: str, then: ModelSpec, tariff: Tariff, now: ModelSpec) -> Iterator[str]:
    if keys := [key for key, value in then if key != "price" and getattr(now, key) != value]:
        yield f"{name} has changed in its {all_of(keys)}."
    if then.price != now.price or tariff.bands != tariff_of(now).bands:
        yield f"{name} has other prices now."
