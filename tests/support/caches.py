"""A test can have its own cache, in which the same wishes can resolve to other versions."""

from sandbox import environments


def empty_cache(folder, shared, monkeypatch):
    """Make a cache with no environment. For speed it shares downloads and compiles no bytecode."""
    monkeypatch.setattr(environments, "_compile_bytecode", lambda prefix: None)
    folder.mkdir()
    for name in ("conda", "programs"):
        (shared / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(shared / name)
    return folder
