"""Caches of a test's own, in which the same wishes can resolve to other versions."""

from sandbox import environments


def empty_cache(folder, shared, monkeypatch):
    """It has no environment, but shares the downloads, and compiles no bytecode, to save time."""
    monkeypatch.setattr(environments, "_compile_bytecode", lambda prefix: None)
    folder.mkdir()
    for name in ("conda", "programs"):
        (shared / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(shared / name)
    return folder
