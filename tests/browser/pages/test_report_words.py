import pytest
from playwright.sync_api import expect

from tests.support.records import arm, experiment, members

SOLOS, TEAMS = [50, 42, 47, 55, 38, 60], [45, None, 44]
HEADLINE = (
    "“solo” is ahead of “teams of 2”, but that may be chance. At 6 agents, 6 solos are expected to "
    "reach 38.0 against 44.0 for 3 teams of 2; lower is better. 1 of 3 teams in “teams of 2” "
    "failed, and counts as the floor, 100."
)
DASHED = "plot => plot.data.filter(t => t.line.dash && t.x[0]).map(t => [t.name, t.x.at(-1)])"


def minimised():
    return experiment(arm(1, SOLOS), arm(2, TEAMS), direction="minimize", floor=100)


def open_stored(page, tmp_path):
    page.goto(f"/experiments/{minimised().pk}/report")


def open_saved(page, tmp_path):
    saved = page.request.get(f"/report/report.html?run={minimised().pk}")
    page.route("**/saved", lambda route: route.fulfill(body=saved.body(), content_type="text/html"))
    page.goto("/saved")


def open_table(page, tmp_path):
    rows = [f"{size},{s or ''}" for size, pool in ((1, SOLOS), (2, TEAMS)) for s in pool]
    (tmp_path / "scores.csv").write_text("\n".join(["team_size,score", *rows]))
    page.goto("/analyze")
    page.locator("[name=table]").set_input_files(tmp_path / "scores.csv")
    page.get_by_label("Direction").select_option("true")
    page.locator("[name=floor]").fill("100")
    page.locator("[name=floor]").press("Enter")


@pytest.mark.parametrize("open_report", [open_stored, open_saved, open_table])
def test_a_failure_where_lower_is_better_misleads_nobody(page, tmp_path, open_report):
    open_report(page, tmp_path)
    expect(page.locator("#answer .sentence")).to_have_text(HEADLINE)
    expect(page.locator("#lift")).to_contain_text("-19.4 worse")
    expect(page.locator("#lift .payoff")).to_contain_text("It is behind the solos")
    expect(page.locator("#lift .payoff")).to_contain_text("There is no break-even")
    expect(page.locator("#splits tbody tr").last).to_contain_text("a team failed")
    expect(page.locator("#expected-best")).to_contain_text("normal model")
    assert page.locator("#expected-best .js-plotly-plot").evaluate(DASHED) == [["solo", 6]]


def test_other_pages_with_scores_say_which_way_is_better(page):
    run, other = minimised(), experiment(arm(1, [1]), problem="other")
    page.goto(f"/experiments/{run.pk}")
    expect(page.locator("#chart")).to_contain_text("Lower is better")
    page.goto(f"/compare?run={run.pk}&run={other.pk}")
    ways = page.locator("#compared tr", has_text="Direction").locator("td")
    expect(ways).to_have_text(["Lower is better", "Higher is better"])
    agent = members(run)[0]
    best = f"/submissions/{agent.best_submission_id}"
    team = f"/teams/{agent.team_id}"
    plan = f"/experiments/{run.pk}/plan?budget=6"
    for path in (team, f"{team}/diffusion", f"/agents/{agent.pk}", best, plan, "/experiments"):
        assert "lower is better" in page.request.get(path).text(), path
