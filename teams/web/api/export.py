"""This route exports an experiment's record."""

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from ninja import Router

from teams.web.api.requests import clearance
from teams.web.views import export

router = Router(tags=["experiments"])
_ZIP = {"responses": {200: {"description": "A zip", "content": {"application/zip": {}}}}}


@router.get("/experiments/{id}/export", openapi_extra=_ZIP)
def export_experiment(request: HttpRequest, id: int, private: bool = False) -> HttpResponseBase:
    """Stream the record as a zip of JSON Lines and files, which is fit to publish.

    `private`, for administrators, adds the problem's hidden files, scorers' output and notes.
    """
    return export.response(request, id, clearance(request), private=private)
