"""This route replays fixed splits and schedules on an experiment's teams."""

from django.http import HttpRequest
from ninja import Query, Router

from teams.analysis.backtest.result import Backtest
from teams.reporting import pilots
from teams.reporting.options import Options
from teams.web.api.reports import WITH, with_others

router = Router(tags=["reports"])


@router.get("/experiments/{id}/backtest", response=Backtest, openapi_extra={"parameters": [WITH]})
def experiment_backtest(
    request: HttpRequest,
    id: int,
    budget: str = "",
    arm: Query[list[str] | None] = None,
    pool_unlike: bool = False,
) -> Backtest:
    """`budget` counts agents that each work for the whole limit. Each `arm` names one to replay."""
    agents = Options.from_query({"budget": budget}).budget
    pilot = pilots.of_runs(with_others(request, id), arm or (), pool_unlike=pool_unlike)
    return pilot.backtest(agents)
