from teams.models import ToolResult
from teams.runtime.harnesses import search
from teams.runtime.workspaces.outcomes import LEFT_OVER


def test_a_post_quotes_the_moves_last_line_and_not_a_remark_after_it():
    move = ToolResult(f"…\n[swapped 3]\n\n{LEFT_OVER}\n[The whole output is in /logs/a (9 bytes)]")
    _, post = search._report(search.Base(), 2, move)
    assert post["title"] == "2: [swapped 3]"
