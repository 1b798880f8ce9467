import pytest

from teams.web import window


@pytest.mark.parametrize(
    ("cursors", "oldest"),
    [
        (["seen=9&reads=2", "seen=10&reads=1"], "reads=1&seen=9"),
        (["seen=9&revision=5", "seen=8&revision=5"], "revision=5&seen=8"),
        (["seen=9&revision=5", "seen=9&revision=6"], ""),
        (["seen=9&revision=5", "seen=9"], ""),
        (["seen=9", ""], ""),
    ],
)
def test_the_oldest_cursor_leaves_out_nothing_that_any_page_lacks(cursors, oldest):
    assert window.oldest(cursors) == oldest
