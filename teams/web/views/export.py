from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from teams.models import Experiment
from teams.queries.privacy import Clearance
from teams.reporting import export


@require_GET
def download(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    private = request.GET.get("private", "").lower() == "true"
    return response(request, pk, Clearance.of(request.user), private=private)


def response(
    request: HttpRequest, pk: int, reader: Clearance, *, private: bool
) -> StreamingHttpResponse:
    """Stream the export, for the page and the API alike. It raises PermissionDenied."""
    if private and reader is not Clearance.ADMINISTRATOR:
        raise PermissionDenied("Only an administrator may have the private export.")
    experiment = get_object_or_404(Experiment, pk=pk)
    chunks = export.chunks(experiment, private=private)
    name = export.file_name(experiment, private=private)
    return StreamingHttpResponse(
        _on_demand(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type="application/zip",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


async def _on_demand(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain iterator whole before it sent the first byte."""

    def advance() -> bytes | None:
        try:
            return next(chunks, None)
        finally:
            connection.close()  # back to the pool, however slowly the client reads

    while (chunk := await sync_to_async(advance)()) is not None:
        yield chunk
