"""This route lists the known problems."""

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel

from teams.queries.capacity import unavailable
from teams.queries.problems import catalog
from teams.web.api.paging import Page, Window

router = Router(tags=["problems"])


class ProblemOut(BaseModel):
    slug: str
    title: str
    direction: str
    scoring: str
    available: bool
    reason: str | None


@router.get("/problems", response=Page[ProblemOut])
def list_problems(request: HttpRequest, window: Query[Window]) -> Page[ProblemOut]:
    problems = catalog().problems()
    items = [
        ProblemOut(
            slug=problem.slug,
            title=problem.config.title,
            direction=problem.config.direction,
            scoring=problem.config.scoring,
            available=not unavailable(problem),
            reason=unavailable(problem) or None,
        )
        for problem in problems[window.offset : window.offset + window.limit]
    ]
    return Page(items=items, count=len(problems))
