"""These functions cut text down for the model. A size is the length of the text as JSON."""

import json

SHORTEST = 120  # leaves room to say that something is missing


def size(text: str) -> int:
    return len(json.dumps(text))


def shorten(text: str, limit: int) -> str:
    """Fit the text in max(limit, SHORTEST), if need be by putting a remark for its middle."""
    limit = max(limit, SHORTEST)
    short, keep = text, min(len(text), limit) // 2
    while size(short) > limit:
        gap = f"\n[{len(text) - 2 * keep:,} characters left out to fit your context]\n"
        short = text[:keep] + gap + text[len(text) - keep :]
        keep = min(keep - 1, keep * limit // size(short))
    return short


def share(texts: list[str], limit: int) -> list[str]:
    """Fit the texts in one limit. Short ones stay whole, and long ones split what is left."""
    shared = list(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda i: size(texts[i]))):
        shared[index] = shorten(texts[index], limit // (len(texts) - done))
        limit -= size(shared[index])
    return shared
