"""This module writes a small C project with a Makefile, a test and a benchmark."""

import subprocess

SLOW = "long total(long n) { volatile long sum = 0; while (n) sum += n--; return sum; }\n"
FAST = "long total(long n) { return n * (n + 1) / 2; }\n"
PROJECT = {
    ".gitignore": "run-*\n",
    "Makefile": (
        "all: run-test run-bench\nrun-%: tests/%.c total.c\n\tgcc -O2 -o $@ $^\n"
        "test: all\n\t./run-test\nbench: all\n\t./run-bench\n"
    ),
    "total.c": SLOW,
    "notes.txt": "old\n",
    "tests/test.c": "long total(long);\nint main(void) { return total(10) != 55; }\n",
    "tests/bench.c": "long total(long);\nint main(void) { return !total(150000000); }\n",
}


def git(folder, *arguments, given=None):
    who = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    command = ["git", *who, *arguments]
    return subprocess.run(command, cwd=folder, input=given, check=True, capture_output=True).stdout


def write_repository(folder, files=PROJECT):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder
