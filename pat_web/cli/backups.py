"""`pat backup` saves an installation, and `pat restore` loads it again."""

from pathlib import Path
from typing import Annotated

import typer

from pat_web.cli import saving


def backup(
    file: Annotated[Path, typer.Argument(help="The zip to write, or - for standard output.")],
    force: saving.Force = False,
) -> None:
    """Save everything: runs, people, models and added problems. Keep the file secret."""
    from pat_web import config
    from pat_web.local import database

    saving.check_file(file, force=force)
    with database():
        from pat_web.local import backups

        with saving.new_file(file, force=force, secret=True) as opened:
            backups.write(config.load(), opened)
    if not saving.is_standard_output(file):
        print(file)


def restore(file: Annotated[Path, typer.Argument(help="A zip from `pat backup`.")]) -> None:
    """Load a backup into a new installation. Runs that had not ended come back paused."""
    from pat_web import config
    from pat_web.local import database

    with database():
        from pat_web.local import backups

        backups.restore(config.load(), file)
    print(f"Restored {file}. Start pat with the PAT_SECRET_KEY that it had, if it had one.")
