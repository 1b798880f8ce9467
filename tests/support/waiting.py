import time


def wait_for(condition, timeout=60, every=0.05):
    """Call `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            what = f"{code.co_filename}:{code.co_firstlineno}" if code else condition
            raise AssertionError(f"Still {result!r} after {timeout} s: {what}")
        time.sleep(every)
    return result
