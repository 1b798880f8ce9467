from contextlib import suppress

import psutil


def living(processes):
    """Return the processes that have not ended. A zombie counts as ended."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
