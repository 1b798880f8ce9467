import random

from sandbox.files import File


def test_an_edit_is_made_exactly_when_its_text_occurs_once(solo):
    agent, chance = solo(), random.Random(1)
    path = agent.workspace.folder / "d/[a].sh"
    made = set()
    for _ in range(40):
        before, old = ("".join(chance.choices("aé\n", k=chance.randint(1, n))) for n in (9, 2))
        agent.workspace.write({"d/[a].sh": File(b"\xff" + before.encode(), executable=True)})
        result = agent.use("edit_file", path="/workspace/d/[a].sh", old=old, new=r"\1")
        once = sum(before.startswith(old, at) for at in range(len(before))) == 1
        after = before.replace(old, r"\1") if once else before
        assert (path.read_bytes(), result.failed) == (b"\xff" + after.encode(), not once)
        assert path.stat().st_mode & 0o100
        made.add(once)
    assert made == {True, False}


def test_a_refused_edit_says_why(solo, tmp_path):
    agent = solo()
    agent.workspace.write({"a": File(b"x = 1\n  y = 2\nx = 1\n"), "dos": File(b"a\r\nb\r\n")})
    (tmp_path / "outside").write_text("x = 1")
    (agent.workspace.folder / "link").symlink_to(tmp_path / "outside")
    for path, old, reason in [
        ("a", "x = 1", "2 times, at lines 1, 3"),
        ("a", "\ty = 2", "first line is at line 2"),
        ("a", "z", "not found"),
        ("a", "", "old is empty"),
        ("a", "2", "the same"),
        ("dos", "a\nb", r"end in \r\n"),
        ("none", "x", "No such file"),
        ("link", "x", "symbolic link"),
        ("../a", "x", "without '..'"),
        ("~/a", "x", "relative to /workspace"),
    ]:
        result = agent.use("edit_file", path=path, old=old, new="2")
        assert result.failed
        assert reason in result.text
    assert (tmp_path / "outside").read_text() == "x = 1"
