from collections.abc import Callable
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet
from ninja import Schema
from pydantic import BaseModel, Field

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")


class Window(Schema):
    limit: int = Field(100, ge=1, le=1_000)
    offset: int = Field(0, ge=0, le=2**31)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    count: int


def page(
    rows: QuerySet[Row],
    window: Window,
    show: Callable[[Row], Item],
    load: Callable[[QuerySet[Row]], list[Row]] = list,
) -> Page[Item]:
    shown = load(rows[window.offset : window.offset + window.limit])
    return Page(items=[show(row) for row in shown], count=rows.count())
