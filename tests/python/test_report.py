"""lope report: the data that it writes, its flags, and the timers in results."""

import json
import random
import re

import pytest
from reports import HOSTILE, RETURN, numbers_in, put_rows, report, statistics
from runs import FOREVER, contents, rows, train, wait_until_training
from tuning import RATES, experiment, program, wait_for
from tuning import rows as rows_of


@pytest.fixture
def trial(lope):
    """The folder of a single run's trial, for a test to put rows in."""
    lope(*experiment(lope, {}, 1))
    return lope.cwd / "run" / "t0000"


def test_every_number_of_a_run_is_in_the_page(lope, tmp_path):
    lope(*train("run", 5, "checkpoint.frequency=2"))
    before = contents(tmp_path / "run")
    data = report(lope)
    (trial,) = data["trials"]
    logged = [numbers_in(row) for row in rows(tmp_path / "run")]
    names = {name for row in logged for name in row if not re.match("timers/|training_it", name)}
    assert trial["curves"].keys() == names > {RETURN, f"evaluation/{RETURN}"}
    for name, curve in trial["curves"].items():
        expected = {row["training_iteration"]: row[name] for row in logged if name in row}
        if len(set(expected.values())) == 1:  # a constant keeps its ends
            expected = {end: expected[end] for end in (min(expected), max(expected))}
        assert curve == pytest.approx(expected, rel=1e-3), name
        assert curve[max(curve)] == expected[max(expected)]
    assert (data["score"], trial["score"]) == (RETURN, pytest.approx(logged[-1][RETURN]))
    assert (trial["status"], trial["iterations"], trial["steps"]) == ("finished", 5, 2560)
    learning = sum(row["timers/learner_update_timer"] for row in logged)
    assert trial["timers"]["learning"] == pytest.approx(learning)

    page = tmp_path / "run" / "report.html"
    assert str(tmp_path) not in page.read_text()
    page.unlink()
    assert contents(tmp_path / "run") == before


def test_timers_divide_an_iteration_and_count_what_lies_before_it(lope, tmp_path):
    lope(*train("run", 4, "checkpoint.frequency=2"))
    logged = rows(tmp_path / "run")

    def spent(name):
        return [row["timers"][name] > 0 for row in logged]

    assert spent("env_runner_sampling_timer") == spent("learner_update_timer") == [True] * 4
    assert spent("evaluation_iteration") == [False, True, False, True]
    assert spent("checkpoint_timer") == [True, False, True, False]
    assert spent("setup_timer") == [True, False, False, False]
    for row in logged:
        del row["timers"]["checkpoint_timer"], row["timers"]["setup_timer"]
        assert sum(row["timers"].values()) <= row["time_this_iter_s"]


def test_numbers_are_read_and_written_as_python_would_in_any_locale(lope, trial):
    spellings = ["0", "-0.0", "1e22", "1e23", "5e-324", "-1.7e308", "2.5E+3", "0.1e-21", "1e0001"]
    spellings += ["123456789012345", "0.000000000000000000001234", "12345678901234500000000.0"]
    draw = random.Random(1)
    spellings += [f"{draw.gauss(0, 1) * 10 ** draw.randint(-30, 30):.9g}" for _ in range(300)]
    members = ", ".join(f'"n{i}": {text}' for i, text in enumerate(spellings))
    (trial / "result.json").write_text(f'{{{members}, "training_iteration": 1}}\n')
    expected = {f"n{i}": {1: float(text)} for i, text in enumerate(spellings)}
    assert report(lope)["trials"][0]["curves"] == expected
    lope("report", "run", "--out", "comma.html", env={"LC_ALL": "de_DE.UTF-8"})
    assert '"12":[1,' in (text := (lope.cwd / "comma.html").read_text())
    assert f"[1,{float(spellings[12]):.15g}]" in text


def test_only_whole_rows_are_read(lope, trial):
    whole = {"training_iteration": 2, "a": {"b": -1.5e-3, 'q"\\\né': 2, "": 3}, "none": None}
    whole |= {"list": [1, {"x": 2}, [], "]"], "text": 'x": 5, \\', "yes": True, "empty": {}}
    line = json.dumps(whole)
    later = line.replace(": 2", ": 3", 1)
    lines = [later[:length] for length in range(len(later))]
    lines += [f"{later}x", later.replace("e-3", "e").replace("-0.0015", "1."), f"{later}\0", "[1]"]
    lines += ['{"training_iteration": 3, "a": 1e999}', '{"training_iteration": 2.5, "a": 1}']
    lines += ['{"training_iteration": 3, "a": ' + "[" * 100_000, '{"a": 1}']
    lines += [f" {line}\r", '{"training_iteration": 1, "a": 1}', later[:-1]]
    (trial / "result.json").write_text("\n".join(lines))
    expected = {name: {2: value} for name, value in numbers_in(whole).items()}
    del expected["training_iteration"]
    assert report(lope)["trials"][0]["curves"] == expected


def test_thinning_keeps_spikes_and_fine_detail(lope, trial):
    draw = random.Random(2)
    values = [1000 + draw.random() / 100 for _ in range(20_000)]
    spikes = {i: 1000 + 0.05 * (-1) ** i for i in range(7, len(values), 331)}
    put_rows(trial, [{"x": spikes.get(i + 1, value)} for i, value in enumerate(values)])
    curve = report(lope)["trials"][0]["curves"]["x"]
    assert 1000 < len(curve) <= 2000
    assert (min(curve), max(curve)) == (1, len(values))
    assert curve.keys() >= spikes.keys()
    assert curve == pytest.approx({i: spikes.get(i, values[i - 1]) for i in curve}, abs=1e-4)


def flags_of(lope, **series):
    put_rows(lope.cwd / "run" / "t0000", statistics(**series))
    return [(flag["kind"], flag["iteration"]) for flag in lope.json("report", "run")["flags"]]


def test_flags_of_a_policy_that_chooses(lope, trial):
    assert flags_of(lope, entropy=[0.69, 0.3, 0.04, 0.01, 0.02]) == [("collapsed_entropy", 3)]
    assert flags_of(lope, entropy=[0.69, 0.01, 0.01, 0.01, 0.3]) == []  # it recovered
    assert flags_of(lope, entropy=[0.69, 0.3, 0.2, 0.01, 0.01]) == []  # too soon to say
    assert flags_of(lope, mean_kl_loss=[0.01] * 4321 + [0.3] + [0.01] * 9) == [("kl_spike", 4322)]
    assert flags_of(lope, mean_kl_loss=[0.001, 0.09, 0.001]) == []  # sudden, but small
    assert flags_of(lope, mean_kl_loss=[0.15, 0.2, 0.18]) == []  # usual for this run
    assert flags_of(lope, mean_kl_loss=[2, 3, 2]) == [("kl_spike", 2)]
    assert flags_of(lope, vf_explained_var=[0.01, -0.2] * 6 + [0.5]) == [("useless_critic", 12)]
    assert flags_of(lope, vf_explained_var=[0.01] * 9) == []
    assert flags_of(lope, vf_explained_var=[0.0, 0.5, 0.8, 0.9] + [-0.5] * 99) == []  # then solved


def test_the_entropy_of_numbers_is_judged_by_their_deviation(lope):
    lope(*experiment(lope, {}, 1, env="Pendulum-v1"))
    assert flags_of(lope, entropy=[1.4, 0.04, 0.03, 0.02]) == []
    assert flags_of(lope, entropy=[1.4, -1.5, -1.6, -1.7, -1.8]) == [("collapsed_entropy", 3)]
    assert flags_of(lope, entropy=[-3.1] * 3, target_entropy=[-3] * 3) == []
    assert flags_of(lope, entropy=[-4.1] * 3, target_entropy=[-3] * 3) == [("collapsed_entropy", 1)]


def test_a_real_collapse_is_flagged_and_told(lope):
    config = {"lr": {"grid_search": [1e-4, 3]}, "num_epochs": 8, "clip_param": 100}
    lope(*experiment(lope, config, 8))
    flags = lope.json("report", "run")["flags"]
    assert {(flag["trial"], flag["kind"]) for flag in flags} == {
        ("t0001", "collapsed_entropy"),
        ("t0001", "kl_spike"),
    }
    assert all("lr" in flag["advice"] for flag in flags)
    assert "Collapsed entropy: t0001\n  KL spike: t0001\n" in lope("report", "run").stderr


def test_a_programs_metric_and_errors(lope):
    (lope.cwd / "message").write_bytes(HOSTILE.encode() + b" \xff")
    script = """case $LOPE_CONFIG in *3*) cat message >&2; exit 1;; esac
        echo 'lope: {"a": {"b": {"loss": 9}}, "valid": {"loss": null}, "timers": {"own": 4}}'
        echo "lope: {\\"valid\\": {\\"loss\\": $LOPE_SEED}}" """
    arguments = program(lope, script, {"x": {"grid_search": [3, 1, 2]}}, metric="loss", mode="min")
    lope(*arguments, "--set", "metric=valid/loss", status=None)
    data = report(lope)
    failed, first, second = data["trials"]
    assert (failed["status"], failed["score"], failed["curves"]) == ("failed", None, {})
    assert HOSTILE in failed["error"]
    assert (data["score"], data["about"]["best"]) == ("valid/loss", 1)
    assert (first["score"], second["curves"]["valid/loss"]) == (6, {2: 7})
    assert (first["timers"], first["curves"]["timers/own"]) == (None, {1: 4})


def test_a_report_during_a_run(lope, tmp_path):
    process = lope.start(*experiment(lope, RATES, FOREVER, num_samples=40))
    wait_until_training(process)
    results = tmp_path / "run" / "t0000" / "result.json"
    wait_for(lambda: results.exists() and results.stat().st_size > 20_000)
    data = report(lope)
    process.terminate()
    assert process.wait() == 143
    first = data["trials"][0]
    assert (first["status"], data["about"]["planned"]) == ("running", 40)
    last = rows_of({"dir": results.parent})[first["iterations"] - 1]
    assert first["seconds"] == last["time_total_s"]
    assert report(lope)["trials"][0]["status"] == "interrupted"


def test_the_page_goes_where_it_is_asked_to_and_nowhere_harmful(lope, trial, tmp_path):
    assert lope.json("report", "run", "--out", "a.html")["page"] == str(tmp_path / "a.html")
    done = lope("report", "run", "--out", "b.HTM", "--quiet")
    assert (done.stdout, done.stderr) == ("", "")
    (tmp_path / "folder.html").mkdir()
    before = contents(tmp_path)
    assert "ends in .html" in lope.refuses("report", "run", "--out", "run/experiment.json")
    assert "absent" in lope.refuses("report", "run", "--out", "absent/a.html")
    assert "folder.html" in lope.refuses("report", "run", "--out", "folder.html")
    assert "holds no experiment" in lope.refuses("report", "folder.html")
    assert contents(tmp_path) == before
    assert sorted(path.name for path in tmp_path.glob("[ab].*")) == ["a.html", "b.HTM"]
