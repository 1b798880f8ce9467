import typer


def doctor() -> None:
    """Check the set-up, with a remedy for each fault."""
    from pat_web import config
    from pat_web.local.checks import examine

    failures = 0
    for finding in examine(config.load()):
        failures += not finding.ok
        print(
            f"{'ok' if finding.ok else 'FAULT':6}{finding.subject:13}{finding.detail}", flush=True
        )
    raise typer.Exit(1 if failures else 0)
