from typing import cast

from django.contrib import messages
from django.contrib.auth.models import AnonymousUser, User
from django.core.paginator import Paginator
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from inputs.quantities import format_duration
from inputs.text import storable_text
from teams.actions.lifecycle import background
from teams.models import Experiment, LaunchState, ProblemVersion, Status
from teams.queries import run_search
from teams.queries.leaderboard import leaderboards
from teams.queries.looks import unread
from teams.queries.runs import ARCHIVED, matching, study
from teams.reporting import likeness
from teams.web import filters
from teams.web.permissions import controlled_by, may_control, may_launch
from teams.web.selection import selected
from verifiers.listing import natural_order

PAGE_SIZE = 50
MAX_SEARCH = 200
MOST_COMPARED = 12

SORTS = {
    "newest": ("Newest first", ["-pk"]),
    "oldest": ("Oldest first", ["pk"]),
    "best": ("Best score, by problem", ["-pk"]),
    "cost": ("Highest spend", ["-cost", "-pk"]),
    "name": ("Name", ["name", "-pk"]),
}


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return redirect(
        "launch" if may_launch(request.user) and not Experiment.objects.exists() else "runs"
    )


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    asked = {
        name: storable_text(request.GET.get(name, "").strip()[:MAX_SEARCH])
        for name in ("q", "status", "problem", "sort", "study")
    }
    if asked["study"] and not asked["sort"]:
        asked["sort"] = "oldest"  # which is the order in which a study works
    _, order = SORTS.get(asked["sort"], SORTS["newest"])
    own = controlled_by(request.user)
    found = matching(asked["q"], asked["status"], asked["problem"], own).order_by(*order)
    if numbers := run_search.numbers(asked["q"]):
        found = found.order_by(Case(When(pk__in=numbers, then=0), default=1), *order)
    if asked["study"]:
        found = found.filter(study=asked["study"])
    boards = leaderboards(list(found)) if asked["sort"] == "best" else {}
    # Scores of different problems can't be compared, so runs are ranked within each problem.
    ordered = sorted(boards, key=lambda run: (run.problem.slug, -boards[run].merit)) or found
    runs = Paginator(ordered, PAGE_SIZE).get_page(request.GET.get("page"))
    boards = boards or leaderboards(list(runs))
    slugs = ProblemVersion.objects.order_by("slug").values_list("slug", flat=True).distinct()
    going = Experiment.objects.filter(status__in=Experiment.LIVE, stop_requested=False)
    unseen = background.of(cast(User, request.user)).filter(shown=False, drafts__isnull=False)
    launches = list(unseen.exclude(state=LaunchState.LAUNCHED).defer("found_faults"))
    context = {
        "runs": runs,
        "boards": [(run, boards[run]) for run in runs],
        "unread": unread(request.user, list(runs)),
        "asked": asked,
        "filtered": asked["q"] or asked["status"] or asked["problem"] or asked["study"],
        "statuses": [*Status.choices, (ARCHIVED, "Archived")],
        "problems": sorted(slugs, key=natural_order),
        "study": study(asked["study"]),
        "stoppable": asked["study"] and going.filter(own, study=asked["study"]).count(),
        "launches": launches,
        "all_archived": not runs and Experiment.objects.exists(),
        "sorts": [(name, label) for name, (label, _) in SORTS.items()],
        "live": any(run.live for run in runs)
        or any(each.state == LaunchState.PREPARING for each in launches),
    }
    return render(request, "runs.html", context)


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    chosen = selected(request, None)
    if not 2 <= len(chosen.experiments) <= MOST_COMPARED:
        messages.info(request, f"Tick 2 to {MOST_COMPARED} runs to compare.")
        return redirect("runs")
    runs = chosen.experiments
    arms = [arm for run in runs for arm in run.arms.all()]
    drivers = dict(zip((arm.pk for arm in arms), likeness.drivers(arms), strict=True))
    facts = [_facts(run, drivers, request.user) for run in runs]
    rows = [(label, [each[label] for each in facts]) for label in facts[0]]
    context = {
        "chosen": chosen,
        "runs": runs,
        "winners": [board.winner for board in leaderboards(runs).values()],
        "rows": [(label, values, len(set(values)) > 1) for label, values in rows if any(values)],
    }
    return render(request, "compare.html", context)


def _facts(run: Experiment, drivers: dict[int, str], user: User | AnonymousUser) -> dict[str, str]:
    arms = run.arms.all()
    return {
        "Direction": run.problem.goal.in_words.capitalize(),
        "Problem": f"{run.problem.slug}, version {run.problem.blob_id[:6]}",
        "Arms": ", ".join(
            f"{arm.teams_per_repeat} × {arm.team_size}{' with a lead' * arm.orchestrated}"
            for arm in arms
        ),
        "Schedule": "; ".join(
            f"{arm.name}: {arm.schedule_spec.label}" for arm in arms if arm.schedule_spec
        ),
        "Repeats": "; ".join(f"{arm.name}: {arm.repeats:,}" for arm in arms if arm.repeats > 1),
        "Run on": "; ".join(dict.fromkeys(drivers[arm.pk] for arm in arms)),
        "Time limit": ", ".join(dict.fromkeys(format_duration(arm.time_limit) for arm in arms)),
        "Step limit": ", ".join(dict.fromkeys(str(arm.max_steps) for arm in arms if arm.max_steps)),
        "Patience": ", ".join(
            dict.fromkeys(format_duration(arm.patience) for arm in arms if arm.patience)
        ),
        "CPUs and memory": "; ".join(
            f"{arm.name}: {arm.cpus_and_memory}" for arm in arms if arm.cpus_and_memory
        ),
        "Hand-ins, at most": str(run.max_submissions or ""),
        "Between hand-ins": format_duration(wait) if (wait := run.submission_interval) else "",
        "Target": "" if run.target_score is None else str(run.target_score),
        "Spending cap": filters.dollars(run.max_cost) if run.max_cost else "",
        "Sharing": "; ".join(f"{arm.name}: {filters.policy(arm)}" for arm in arms if arm.policy),
        "Started from": f"submission {run.spec['start_from']}" if run.start_id else "",
        "Seed": str(run.seed),
        "Spend": filters.spend_in_words(run.cost, run),
        "Judge model": run.judge_config["name"] if run.judge_config else "",
        "Notes": run.notes[:300] if may_control(user, run) else "",
    }
