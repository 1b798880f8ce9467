import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def find_chromium(playwright):
    """Return the `executable_path` to launch: one on PATH, or else Playwright's own download."""
    # The shell opens a tab for less than half the CPU, as it draws no window around it.
    for name in ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    own = Path(playwright.chromium.executable_path)
    if not own.exists():
        install = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
        subprocess.run(install, capture_output=True, check=False)
    if own.exists():
        return str(own)
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("No Chromium is on PATH, and Playwright could not download one.")
