"""This module puts the events of the Responses API together.

A stream tells each item three times: in deltas, when it is done, and in the last event. Servers
leave any of these out or empty, so the latest telling counts, and the earlier ones fill its gaps.
"""

from llm.apis import Item, objects, table
from llm.streams.stream import Growing, Stream

ENDINGS = ("completed", "incomplete", "failed", "done")
# Each kind of text belongs to one type of item, and to one of its fields.
TEXTS = {
    "function_call_arguments": ("function_call", "arguments"),
    "custom_tool_call_input": ("custom_tool_call", "input"),
    "output_text": ("message", "content"),
    "reasoning_text": ("reasoning", "content"),
    "reasoning_summary_text": ("reasoning", "summary"),
}
PART_TYPES = {"reasoning_summary_text": "summary_text"}
CALLS = ("function_call", "custom_tool_call")
GAPS = ("arguments", "input", "content", "encrypted_content")


class _Item:
    def __init__(self, kind: object) -> None:
        self.told = Growing(type=kind)
        self.deltas = Growing()
        self.done = False

    def whole(self) -> Item:
        item = self.told.whole()
        if item.get("status") == "in_progress":
            item["status"] = "completed"
        for name, text in self.deltas.whole().items():
            kind, field = TEXTS[name]
            if item.get(field) in (None, "", "{}", []):
                parts = [{"type": PART_TYPES.get(name, name), "text": text}]
                item[field] = text if kind in CALLS else parts
        return {"role": "assistant"} | item if item["type"] == "message" else item


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._by_name: dict[str, _Item] = {}  # by id and by index
        self._response: Item = {}

    def _take(self, event: Item) -> None:
        kind = str(event.get("type")).removeprefix("response.")
        subject, _, stage = kind.rpartition(".")
        self.begun |= subject == "output_item" or stage == "delta"
        if subject == "output_item":
            self._take_item(event, table(event.get("item")), added=stage == "added")
        elif subject in TEXTS:
            item = self._item_for(event, event.get("item_id"), TEXTS[subject][0])
            item.deltas.append(subject, event.get("delta"))
            item.told.update({name: event.get(name) for name in ("arguments", "input")}, ())
        elif kind in ENDINGS:
            status = "completed" if kind == "done" else kind
            self._response = {"status": status} | table(event.get("response"))
            self.usage = self._response.get("usage") or event.get("usage")
            self.error = self._response.get("error")
            self.whole = self.over = True

    def _take_item(self, event: Item, fields: Item, *, added: bool) -> None:
        item = self._item_for(event, fields.get("id"), fields.get("type"), new=added)
        item.told.update(fields, ())
        item.done = not added

    def _item_for(self, event: Item, item_id: object, kind: object, *, new: bool = False) -> _Item:
        """Find an event's item by its id, its index or its type. Some servers change the id."""
        names = [f"{kind} {name!r}" for name in (item_id, event.get("output_index"))]
        by_id, by_index = map(self._by_name.get, names)
        others = (by_index, *reversed(self._items))
        still_open = (i for i in others if i and not i.done and i.told.fields["type"] == kind)
        item = None if new else (by_id if item_id else None) or next(still_open, None)
        if item is None:
            self._items.append(item := _Item(kind))
            self._by_name |= dict.fromkeys(names, item)
        return item

    def _reply(self) -> Item:
        streamed = [item.whole() for item in self._items]
        final = objects(self._response.get("output"))
        if not final or (_makes_calls(streamed) and not _makes_calls(final)):
            return self._response | {"output": streamed}
        for kind in (*CALLS, "message", "reasoning"):
            _fill_gaps(
                *([i for i in items if i.get("type") == kind] for items in (final, streamed))
            )
        return self._response | {"output": final}


def _makes_calls(items: list[Item]) -> bool:
    return any(item.get("type") in CALLS for item in items)


def _fill_gaps(final: list[Item], streamed: list[Item]) -> None:
    if [item.get("name") for item in final] != [item.get("name") for item in streamed]:
        return
    for item, earlier in zip(final, streamed, strict=True):
        gaps = [name for name in GAPS if earlier.get(name) and not item.get(name)]
        item.update({name: earlier[name] for name in gaps})
        if "encrypted_content" in gaps:  # It is bound to the id that it came with.
            item["id"] = earlier.get("id")
