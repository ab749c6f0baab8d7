"""The table of trials."""

import re
import shutil

import pytest
from runs import FOREVER
from test_display import ESCAPE, FRAME, watch
from tuning import RATES, STEPS, experiment, program, returns

# Every trial but the last, whose number is 40, ends at once.
ENDLESS_LAST = """n=$(echo "$LOPE_CONFIG" | sed 's/.*"a_number": *\\([0-9]*\\).*/\\1/')
    echo "lope: {\\"score\\": $((n % 40))}"; test $n -lt 40 || sleep 600"""


def test_the_end_and_status_show_one_table(lope):
    config = RATES | {"model": {"fcnet_hiddens": {"grid_search": [[4], [4, 6]]}}}
    told = lope(*experiment(lope, config, 3, num_samples=2)).stderr
    shown = lope("status", "run").stdout
    result = lope.json("status", "run")
    assert "4 trials" in told.splitlines()[0]
    assert told.endswith(shown[shown.index("\n\n") :])
    heading, *lines = shown.split("\n\n")[1].splitlines()
    assert sorted(heading.split()[2:4]) == ["fcnet_hiddens", "lr"]
    for line, trial in zip(lines, result["trials"], strict=True):
        cells = dict(zip(heading.split(), re.split(r"  +", line), strict=True))
        assert cells["trial"] == trial["id"] + "*" * (trial["id"] == result["best"])
        assert (cells["status"], cells["iter"], cells["steps"]) == ("finished", "3", str(3 * STEPS))
        assert float(cells["lr"]) == pytest.approx(trial["config"]["lr"], rel=1e-3)
        widths = trial["config"]["model"]["fcnet_hiddens"]
        assert cells["fcnet_hiddens"] == str(widths).replace(" ", "")
        assert float(cells["episode_return_mean"]) == pytest.approx(returns(trial)[-1], rel=1e-4)


def test_status_opens_only_the_best_trials_folder(lope, tmp_path):
    result = lope.json(*experiment(lope, RATES, 3, num_samples=4))
    shown = lope("status", "run").stdout
    for trial in result["trials"]:
        if trial["id"] != result["best"]:
            shutil.rmtree(trial["dir"])
            (tmp_path / "run" / trial["id"]).write_text("not a folder")
    assert lope("status", "run").stdout == shown
    lope("evaluate", "run", "--episodes", 1)


def test_parameters_get_the_shortest_names_that_differ(lope):
    one = {"choice": [1]}
    config = {"actor": {"lr": one, "size": one}, "critic": {"lr": one}, "lr": one}
    told = lope(*program(lope, """echo 'lope: {"score": 1}'""", config)).stderr
    heading = told.split("\n\n")[1].split()[2:6]
    assert sorted(heading) == ["actor.lr", "config.lr", "critic.lr", "size"]


def test_quiet_prints_nothing(lope):
    done = lope(*experiment(lope, RATES, num_samples=2), "--quiet")
    assert done.stderr == done.stdout == ""


@pytest.mark.parametrize(("columns", "lines"), [(160, 50), (80, 24), (40, 9), (20, 12)])
def test_the_live_table_fits_with_the_running_and_the_best_first(lope, columns, lines):
    config = {"a_number": {"grid_search": list(range(41))}}
    config |= {f"p{number}": {"uniform": [0, 1]} for number in range(49)}
    args = program(lope, ENDLESS_LAST, config, stop={"training_iteration": FOREVER})

    def settled(text):
        assert "failed" not in text
        return any("1 running, 40 fini" in frame for frame, _ in FRAME.findall(text))

    text, _ = watch(lope, run=args, until=settled, columns=columns, lines=lines)
    for frame, climb in FRAME.findall(text):
        shown = ESCAPE.sub("", frame).splitlines()
        assert max(map(len, shown)) < columns
        assert len(shown) + 1 == int(climb) < lines
    frame = next(frame for frame, _ in FRAME.findall(text) if "1 running, 40 fini" in frame)
    _, heading, *trials, omissions = ESCAPE.sub("", frame).splitlines()
    assert heading.endswith("score")
    assert [line.split()[0] for line in trials[:3]] == ["t0040", "t0039*", "t0038"]
    assert omissions.startswith(f"not shown: {41 - len(trials)} ")
    assert text.rsplit("\r\x1b[J", 1)[1].startswith("Interrupted by signal 15")
