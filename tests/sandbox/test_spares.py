import shutil

from sandbox.spares import MOST_SPARES, Claim, Spares


def test_a_claim_clears_away_only_the_claims_that_nobody_holds(tmp_path):
    living = Claim(tmp_path, shutil.rmtree)
    for name in ("pat-0123456789abcdef", "pat-tests"):
        (tmp_path / name).mkdir()
    new = Claim(tmp_path, shutil.rmtree)
    assert set(tmp_path.iterdir()) == {living.folder, new.folder, tmp_path / "pat-tests"}
    del new
    assert set(tmp_path.iterdir()) == {living.folder, tmp_path / "pat-tests"}


def test_the_newest_spare_of_a_kind_is_taken_and_the_oldest_is_discarded():
    discarded = []
    spares = Spares(discarded.append)
    for number in range(MOST_SPARES + 1):
        spares.keep("odd" if number % 2 else "even", number)
    assert discarded == [0]
    assert [spares.take("odd"), spares.take("odd")] == [MOST_SPARES - 1, MOST_SPARES - 3]
    assert spares.take("other") is None
