import pytest


def test_the_breasts_that_moved_most_come_first_and_old_scores_stay(collections, tmp_path):
    lake, model = collections.copy(tmp_path), "models:/screen@champion"
    lake.run("score", "--model", model)
    old = lake.export("breasts")
    lake.run("score", "--recipe", "case-based")
    new, changes = lake.export("breasts"), lake.export("changes", "--since", model)
    moved = (new["suspicion"] - old["suspicion"]).abs().sort_values(ascending=False)
    assert moved.max() > 0
    assert changes["change"].abs().tolist() == pytest.approx(moved.tolist())
    assert changes.loc[0, "patient_id"] == new.loc[moved.index[0], "patient_id"]
    assert lake.export("breasts", "--model", model)["suspicion"].equals(old["suspicion"])
