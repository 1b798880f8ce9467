"""This module limits what an agent is told when its solution could read hidden data.

All that such a solution prints, and its exit status, may be a copy of hidden data, so these are
withheld. The agent gets the kind of failure, its place, and the output of a second run that is
given nothing hidden.
"""

import signal
from dataclasses import replace
from functools import cache

from sandbox.protocol import Ending
from verifiers import quotations
from verifiers.blame import SOLUTION, CommandFailed, failure, out_of_memory
from verifiers.examination import Examination
from verifiers.tracebacks import trace
from verifiers.verdict import Judgement, Verdict

# Each stored import has its own copy of importers/grading, and all report a crash in these words.
GRADER_FAILED = "The grader failed on this solution, and not on the starter."
WITHHELD = "Its output is withheld, as it could read hidden data."

_CRASHES = {
    128 + signal.SIGSEGV: "crashed with a segmentation fault",
    128 + signal.SIGABRT: "aborted",
    128 + signal.SIGFPE: "crashed with an arithmetic fault",
    128 + signal.SIGILL: "crashed on an illegal instruction",
}


def of_failure(examination: Examination, failed: CommandFailed) -> Judgement:
    if not examination.input.hidden:
        return Judgement(Verdict.INVALID, feedback=str(failed))
    outcome, command = failed.outcome, failed.command
    if outcome.ending is Ending.EXITED:
        cause = _CRASHES.get(outcome.exit_code or 0, "failed")
    else:
        cause = failure(outcome, command.limits, command.timeout)
    told = f"{failed.subject} {cause}{_traced(examination, failed.printed)}. {WITHHELD}"
    feedback = f"{told}\n{_in_public(examination, failed)}".strip()
    return Judgement(Verdict.INVALID, feedback=feedback, withheld=str(failed))


def of_verdict(examination: Examination, judgement: Judgement) -> Judgement:
    """Withhold what a scorer's feedback repeats of a hidden run's output or a grader's crash."""
    printed = judgement.feedback
    hidden_run = examination.problem.config.run and examination.input.hidden
    if hidden_run and printed and judgement.verdict is not Verdict.ERROR:
        told = quotations.masked(printed, examination.output())
        return replace(judgement, feedback=told, withheld=printed if told != printed else "")
    crashed = judgement.verdict is Verdict.INVALID and printed.startswith(GRADER_FAILED)
    if not (crashed and examination.problem.config.imported_from):
        return judgement
    cause = out_of_memory(examination.problem, printed) or GRADER_FAILED.removesuffix(".")
    told = f"{cause}{_traced(examination, printed)}. {WITHHELD}"
    return replace(judgement, feedback=told, withheld=printed.removeprefix(GRADER_FAILED).strip())


def _traced(examination: Examination, printed: str) -> str:
    found = trace(printed, cache(examination.count_lines), examination.files)
    if found.exception:
        return f": {found}"
    return f" {found}" if found.path else ""


def _in_public(examination: Examination, failed: CommandFailed) -> str:
    """Try the solution again with nothing hidden, if that can show why it failed, and report."""
    step, sample = examination.problem.config.run, examination.problem.sample
    assert step
    runs = failed.subject == SOLUTION
    if runs and not (sample or step.interactive):
        return ""
    setting = "On the sample" if sample else "With no input"
    try:
        printed = examination.rehearse(step, run=runs or bool(sample))
    except CommandFailed as again:
        return f"\n{setting}:\n{again}" if sample or again.printed else ""
    if not sample:
        return ""
    return f"\n{setting} it did not fail" + (f", and printed:\n{printed}" if printed else ".")
