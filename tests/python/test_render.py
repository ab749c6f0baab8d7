"""lope evaluate --render, but for its pictures: those are decoded in extras/test_films.py."""

import pytest
from runs import contents, train


@pytest.mark.parametrize("env", ["StatelessCartPole-v1", "MultiAgentCartPole", "ConnectFour"])
def test_a_film_is_of_the_first_episode_and_changes_no_score(lope, tmp_path, env):
    lope(*train("run", 1, env=env))
    flags = ["evaluate", "run", "--explore", "--seed", 5, "--episodes"]
    assert lope.json(*flags, 7, "--render", "a.gif") == lope.json(*flags, 7)
    steps = lope.json(*flags, 1)["episode_len_mean"]
    told = lope(*flags, 1, "--render", "b.GIF").stderr
    assert f"wrote b.GIF: an episode of {steps:.0f} steps in " in told
    film = (tmp_path / "a.gif").read_bytes()
    assert film.startswith(b"GIF89a")
    assert film == (tmp_path / "b.GIF").read_bytes()


def test_a_path_that_cannot_be_a_film_is_refused(lope, tmp_path):
    lope(*train("run", 1))
    (tmp_path / "folder.gif").mkdir()
    before = contents(tmp_path)
    for path, words in [
        ("missing/a.gif", "cannot write missing/a.gif"),
        ("folder.gif", "not a regular file"),
        ("run/experiment.json", "must end in .gif"),
    ]:
        assert words in lope.refuses("evaluate", "run", "--episodes", 10**8, "--render", path)
    assert contents(tmp_path) == before


def test_a_plugin_is_refused_and_an_older_film_stays(lope, tmp_path, build_dir):
    plugin = build_dir / "plugins" / "riddle.so"
    lope(*train("run", 1, env=plugin))
    (tmp_path / "a.gif").write_text("older")
    before = contents(tmp_path)
    assert "cannot be filmed" in lope.refuses("evaluate", "run", "--trust", "--render", "a.gif")
    assert contents(tmp_path) == before
