"""Checks the compiled proofs again, and asks Coq which of them are closed.

The source is never run here, as it could load the solutions in examples/.
"""

import json
import re
import subprocess
from pathlib import Path

NAMES = re.findall(r"(?m)^Definition ([A-Z]\w+)", Path("starter/Statements.v").read_text())
LIBRARIES = ("-Q", "/problem/starter", "", "-Q", "/output", "")
CLOSED = "Closed under the global context"
WORKSPACE = Path("/workspace")
CHECK_SECONDS = 200

# Nothing is imported, so no notation of the candidate's applies. A failed command skips its file.
QUESTION = """
Definition check_{name} : Statements.{name} := Proofs.{theorem}.
Redirect "{name}" Print Assumptions check_{name}.
"""


def coq(program: str, *arguments: str, script: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program, *LIBRARIES, *arguments],
        input=script,
        cwd=WORKSPACE,
        capture_output=True,
        errors="replace",
        timeout=CHECK_SECONDS,
    )


def is_closed(name: str) -> bool:
    answer = WORKSPACE / f"{name}.out"
    lines = answer.read_text(errors="replace").splitlines() if answer.exists() else []
    return [line for line in lines if line and not line.startswith("Fetching opaque")] == [CLOSED]


def assess() -> dict[str, object]:
    try:
        checked = coq("coqchk", "-silent", "-norec", "Proofs")
    except subprocess.TimeoutExpired:
        return {"valid": False, "feedback": f"coqchk took over {CHECK_SECONDS} seconds."}
    if checked.returncode:
        return {"valid": False, "feedback": f"coqchk refused it: {checked.stderr[-2000:]}"}
    questions = "".join(QUESTION.format(name=name, theorem=name.lower()) for name in NAMES)
    coq("coqtop", "-q", script=f"Require Statements Proofs.\n{questions}").check_returncode()
    proved = [name.lower() for name in NAMES if is_closed(name)]
    feedback = f"{len(proved)} of {len(NAMES)} count: {', '.join(proved) or 'none'}."
    return {"score": 100 * len(proved) / len(NAMES), "feedback": feedback}


print(json.dumps(assess()))
