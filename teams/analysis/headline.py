"""An answer's sentence is often all that is read of a report, so it must be enough by itself."""

from teams.analysis.schema import Answer, Certainty


def headlined(found: Answer, *, direction: str, failures: str, doubt: str) -> Answer:
    """Open the sentence with who is ahead, and close it with the direction and the failures.

    `direction` is words such as "lower is better". With a `doubt`, no lead is called clear.
    """
    doubted = bool(doubt) and found.certainty is Certainty.CLEAR
    figures = f"{found.sentence.removesuffix('.')}; {direction}."
    sentence = " ".join(filter(None, [_standing(found, doubted), figures, failures]))
    if not doubted:
        return found.model_copy(update={"sentence": sentence})
    how_sure = f"The data can't tell which is better: {doubt}."
    return found.model_copy(
        update={"sentence": sentence, "certainty": Certainty.UNCLEAR, "how_sure": how_sure}
    )


def _standing(found: Answer, doubted: bool) -> str:
    if not (found.leader and found.rival):
        return ""
    if found.certainty is Certainty.CLEAR and not doubted:
        return f"“{found.leader}” is clearly ahead of “{found.rival}”."
    but = "the lead is in doubt" if doubted else "that may be chance"
    return f"“{found.leader}” is ahead of “{found.rival}”, but {but}."
