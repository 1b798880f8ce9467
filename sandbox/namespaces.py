"""This module says what to do on a machine where bubblewrap can't make its namespaces."""

from contextlib import suppress
from pathlib import Path

_SETTINGS = Path("/proc/sys")
_WITHOUT_ROOT = (
    "- If you can't change that, but may use a Docker engine, set PAT_SANDBOX=docker.\n"
    "- With neither, this machine can't be a worker, as pat runs nothing without a sandbox. It can "
    "still run `pat serve` with PAT_SANDBOX=workers, for workers on other machines."
)


def remedy(bwrap: Path) -> str:
    """Give the fix for the kernel's setting that forbids user namespaces, or else every fix."""
    fixes = {
        ("user/max_user_namespaces", "0"): "- Run `sudo sysctl user.max_user_namespaces=15000`.",
        ("kernel/unprivileged_userns_clone", "0"): (
            "- On Debian, run `sudo sysctl kernel.unprivileged_userns_clone=1`."
        ),
        ("kernel/apparmor_restrict_unprivileged_userns", "1"): (
            "- On Ubuntu 24.04 or later, let AppArmor allow them: put the line\n"
            f'    profile pat-bwrap "{bwrap.resolve()}" flags=(unconfined) {{ userns, }}\n'
            "  after the line `abi <abi/4.0>,` in /etc/apparmor.d/pat-bwrap, then run\n"
            "    sudo apparmor_parser -r /etc/apparmor.d/pat-bwrap"
        ),
    }
    found = [fix for (setting, off), fix in fixes.items() if _value(setting) == off]
    in_container = "- In a container, its security options must allow them, and mounting /proc."
    steps = found or [*fixes.values(), in_container]
    return "\n".join(["It needs user namespaces, which root can allow.", *steps, _WITHOUT_ROOT])


def _value(setting: str) -> str:
    with suppress(OSError):
        return (_SETTINGS / setting).read_text().strip()
    return ""
