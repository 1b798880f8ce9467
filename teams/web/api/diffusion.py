"""These routes say how solutions spread."""

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router

from teams.analysis.diffusion import TeamDiffusion
from teams.models import Experiment, Team
from teams.reporting import diffusion

router = Router(tags=["diffusion"])


@router.get("/experiments/{id}/diffusion", response=diffusion.Diffusion)
def experiment_diffusion(request: HttpRequest, id: int, window: str = "") -> diffusion.Diffusion:
    """`window` is a duration, such as 90s. Its default is 10m."""
    experiment = get_object_or_404(Experiment, pk=id)
    return diffusion.of_experiment(experiment, diffusion.window_of(window))


@router.get("/teams/{id}/diffusion", response=TeamDiffusion)
def team_diffusion(request: HttpRequest, id: int, window: str = "") -> TeamDiffusion:
    """`window` is a duration, such as 90s. Its default is 10m."""
    return diffusion.of_team(get_object_or_404(Team, pk=id), diffusion.window_of(window))
