"""Trials that fail, tuners that are killed, and experiments that are extended."""

import json
import random
import signal
import time

import pytest
from runs import FOREVER, contents, stop_at
from tuning import (
    RATES,
    STEPS,
    count_rows,
    experiment,
    history,
    iterations_of,
    processes_in,
    program,
    statuses,
    wait_for,
)

ASHA = {"type": "asha", "max_t": 50, "grace_period": 2, "reduction_factor": 2}
PBT = {"type": "pbt", "perturbation_interval": 3}
KINDS = {
    "tpe": {"search": {"type": "tpe", "n_startup_trials": 3}, "scheduler": ASHA, "num_samples": 24},
    "median": {"scheduler": {"type": "median", "grace_period": 2}, "num_samples": 16},
    "synchronous": {"scheduler": PBT | {"synch": True}, "num_samples": 6},
    "asynchronous": {"scheduler": PBT, "num_samples": 6},
}


def moody(lope, moods, **settings):
    plugin = str(lope.command.parent / "plugins" / "moody.so")
    config = {"env_config": {"mood": {"grid_search": moods}}}
    return experiment(lope, config, 6, env=plugin, **settings)


def test_a_trial_that_crashes_hangs_or_diverges_fails_alone(lope, tmp_path):
    args = moody(lope, ["crash", "calm", "hang", "diverge", "calm"], report_timeout_s=3)
    done = lope(*args, "--json", status=1)
    result = json.loads(done.stdout)
    assert statuses(result) == ["failed", "finished", "failed", "failed", "finished"]
    assert result["best"] in {"t0001", "t0004"}
    shown = lope("status", "run").stdout
    for number, words in [(0, "signal"), (2, "report_timeout_s"), (3, "reward")]:
        trial = result["trials"][number]
        assert words in trial["error"]
        assert iterations_of(trial) == [1, 2, 3]
        for text in [done.stderr, shown]:
            assert f"{trial['id']} failed: {trial['error']}" in text
    assert result["trials"][1]["error"] is None
    assert processes_in(tmp_path) == []


def test_max_failures_retries_from_the_checkpoint(lope, tmp_path):
    diary, every_other = tmp_path / "diary", {"frequency": 2}
    args = moody(lope, ["crash"], max_failures=1, checkpoint=every_other)
    (trial,) = lope.json(*args, env={"MOODY_DIARY": str(diary)})["trials"]
    assert set(diary.read_text().split()) == {str(2 * STEPS)}
    calm = lope.json(*moody(lope, ["calm"], out="calm", checkpoint=every_other))
    assert history({"trials": [trial]})[0][::2] == history(calm)[0][::2]


def test_retries_are_limited_and_resume_tries_again(lope, tmp_path):
    script = f"""echo >> '{tmp_path}/tries'; test -e '{tmp_path}/fixed' || exit 7
        echo 'lope: {{"score": 1}}'"""
    (trial,) = lope.json(*program(lope, script, {}, max_failures=2), status=1)["trials"]
    assert (trial["status"], (tmp_path / "tries").read_text()) == ("failed", "\n" * 3)
    assert "7" in trial["error"]
    (tmp_path / "fixed").touch()
    assert statuses(lope.json("resume", "run", "--trust")) == ["finished"]


def kill_again_and_again(lope, args, rows_in_all):
    """Kills the tuner a moment after each of several seeded numbers of rows, and resumes it."""
    draws, folder = random.Random(1), lope.cwd / "run"
    process = lope.start(*args, "--quiet")
    for rows in [0, *sorted(draws.sample(range(rows_in_all), 11))]:
        wait_for(
            lambda rows=rows, process=process: (
                process.poll() is not None
                or ((folder / "experiment.json").exists() and count_rows(folder) >= rows)
            )
        )
        time.sleep(draws.uniform(0, 0.004))
        process.kill()
        assert process.wait() in {0, -signal.SIGKILL}, process.stderr.read()
        if draws.random() < 0.5:  # otherwise the next tuner races with the last one's workers
            wait_for(lambda: not processes_in(lope.cwd))
            assert "running" not in statuses(lope.json("status", "run"))
        process = lope.start("resume", "run", "--quiet")
    assert process.wait() == 0, process.stderr.read()
    assert processes_in(lope.cwd) == []
    return lope.json("status", "run")


@pytest.mark.parametrize("kind", KINDS)
def test_one_worker_makes_the_same_decisions_however_often_it_is_killed(lope, tmp_path, kind):
    settings = KINDS[kind] | {"max_concurrent_trials": 1, "checkpoint": {"frequency": 4}}
    unbroken = lope.json(*experiment(lope, RATES, 12, "unbroken", **settings))
    args = experiment(lope, RATES, 12, **settings)
    result = kill_again_and_again(lope, args, count_rows(tmp_path / "unbroken"))
    assert result.get("lineage") == unbroken.get("lineage")
    assert history(result) == history(unbroken)


@pytest.mark.parametrize("kind", ["tpe", "synchronous", "asynchronous"])
def test_a_killed_tuner_ends_with_exactly_the_trials_asked_for(lope, tmp_path, kind):
    result = kill_again_and_again(lope, experiment(lope, RATES, 12, **KINDS[kind]), 60)
    ids = [f"t{number:04}" for number in range(KINDS[kind]["num_samples"])]
    assert [trial["id"] for trial in result["trials"]] == ids
    assert sorted(path.name for path in tmp_path.glob("run/t*")) == ids
    for trial in result["trials"]:
        ends = {"finished": [12], "stopped": [2, 4, 8]}[trial["status"]]
        assert iterations_of(trial) in [list(range(1, end + 1)) for end in ends]


def test_no_program_outlives_a_killed_tuner(lope, tmp_path):
    script = """sleep 600 & echo 'lope: {"score": 1}'; wait"""
    process = lope.start(*program(lope, script, {}, num_samples=3))
    wait_for(lambda: count_rows(tmp_path / "run") > 0)
    assert len(processes_in(tmp_path)) >= 4  # the tuner, a worker, the shell and its child
    process.kill()
    wait_for(lambda: not processes_in(tmp_path))


def test_ctrl_c_saves_the_running_trials(lope, tmp_path):
    args = experiment(lope, RATES, FOREVER, num_samples=3, max_concurrent_trials=1)
    process = lope.start(*args, "--json")
    wait_for(lambda: count_rows(tmp_path / "run") > 1)
    assert statuses(lope.json("status", "run")) == ["running", "pending", "pending"]
    assert "1 running, 2 pending" in lope("status", "run").stdout
    for rival in [args, ["resume", "run"]]:
        assert "in use" in lope.refuses(*rival)
    process.send_signal(signal.SIGINT)
    printed, told = process.communicate()
    assert process.returncode == 130
    assert "lope resume run" in told
    result = json.loads(printed)
    assert statuses(result) == ["interrupted", "pending", "pending"]
    first = result["trials"][0]
    assert f"checkpoint_{iterations_of(first)[-1]:06}" in first["checkpoint"]
    assert processes_in(tmp_path) == []


@pytest.mark.parametrize("search", ["random", "tpe"])
def test_more_samples_extend_a_moved_experiment(lope, tmp_path, search):
    settings = {"search": KINDS["tpe"]["search"]} if search == "tpe" else {}
    settings |= {"scheduler": ASHA, "max_concurrent_trials": 1}
    whole = lope.json(*experiment(lope, RATES, 6, "whole", num_samples=9, **settings))
    lope(*experiment(lope, RATES, 6, num_samples=5, **settings))
    (tmp_path / "run").rename(tmp_path / "moved")
    assert history(lope.json("resume", "moved", "--num-samples", 9)) == history(whole)
    assert history(lope.json("resume", "moved")) == history(whole)
    assert not (tmp_path / "run").exists()


def test_a_larger_stop_extends_every_finished_trial(lope):
    whole = lope.json(*experiment(lope, RATES, 5, "whole", num_samples=3))
    lope(*experiment(lope, RATES, 2, num_samples=3))
    assert history(lope.json("resume", "run", *stop_at(5))) == history(whole)


def test_a_single_run_can_be_given_more_samples(lope):
    first = history(lope.json(*experiment(lope, {})))
    result = lope.json("resume", "run", "--num-samples", 3)
    assert statuses(result) == ["finished"] * 3
    assert history(result)[0][2] == first[0][2]


@pytest.mark.parametrize("setting", ["mode=min", "config.lr={uniform: [0.2, 0.3]}", "seed=6"])
def test_a_change_that_the_trials_cannot_fit_is_refused(lope, tmp_path, setting):
    lope(*experiment(lope, RATES, num_samples=3))
    before = contents(tmp_path / "run")
    assert setting.split("=")[0].split(".")[0] in lope.refuses("resume", "run", "--set", setting)
    assert contents(tmp_path / "run") == before


def test_time_budget_s_bounds_the_whole_experiment(lope):
    done = lope(*experiment(lope, RATES, FOREVER, num_samples=5000, time_budget_s=0.5), "--json")
    result = json.loads(done.stdout)
    assert "time_budget_s" in done.stderr
    assert sum(result["counts"].values()) == 5000
    assert result["counts"]["pending"] > 4000
    assert result["counts"]["running"] == result["counts"]["failed"] == 0


def test_a_larger_max_t_continues_only_the_trials_that_reached_the_old_one(lope):
    asha = {"type": "asha", "max_t": 6, "grace_period": 4, "reduction_factor": 4}
    settings = {"num_samples": 8, "scheduler": asha, "max_concurrent_trials": 1}
    before = lope.json(*experiment(lope, RATES, FOREVER, **settings))["trials"]
    lengths = [trial["last"]["training_iteration"] for trial in before]
    assert set(lengths) == {4, 6}
    assert "max_t may rise" in lope.refuses("resume", "run", "--set", "scheduler.max_t=5")
    after = lope.json("resume", "run", "--set", "scheduler.max_t=9")["trials"]
    for length, trial in zip(lengths, after, strict=True):
        assert iterations_of(trial) == list(range(1, 1 + {4: 4, 6: 9}[length]))


def test_asha_extends_neither_past_max_t_nor_past_a_lost_rung(lope):
    asha = {"type": "asha", "max_t": 4, "grace_period": 4}
    settings = {"num_samples": 8, "scheduler": asha, "max_concurrent_trials": 1}
    lope(*experiment(lope, RATES, 4, **settings))
    done = lope("resume", "run", "--stop", {"training_iteration": 7}, "--json")
    assert "scheduler.max_t" in done.stderr
    assert {len(iterations_of(trial)) for trial in json.loads(done.stdout)["trials"]} == {4}
    after = lope.json("resume", "run", "--set", "scheduler.max_t=9")["trials"]
    assert {len(iterations_of(trial)) for trial in after} == {4, 7}


@pytest.mark.parametrize(
    "change", [["--set", "config.model.fcnet_hiddens=[16]"], ["--env", "Acrobot-v1"]]
)
def test_a_change_that_the_trials_do_not_fit_is_refused(lope, tmp_path, change):
    lope(*experiment(lope, RATES, num_samples=2))
    before = (tmp_path / "run/experiment.json").read_text()
    assert "cannot change" in lope.refuses("resume", "run", "--num-samples", 3, *change)
    assert (tmp_path / "run/experiment.json").read_text() == before


def test_a_finished_trial_keeps_the_config_that_it_trained_with(lope):
    lope(*experiment(lope, RATES | {"gamma": 0.9}, num_samples=2))
    after = lope.json("resume", "run", "--num-samples", 3, "--set", "config.gamma=0.5")
    assert [trial["config"]["gamma"] for trial in after["trials"]] == [0.9, 0.9, 0.5]


def test_one_trial_without_the_metric_fails_alone(lope):
    script = """[ "$LOPE_TRIAL_ID" = t0000 ] && key=other; echo "lope: {\\"${key:-score}\\": 1}" """
    arguments = program(lope, script, {}, num_samples=4, max_concurrent_trials=1)
    assert statuses(lope.json(*arguments, status=1)) == ["failed", *["finished"] * 3]


def test_a_hung_trial_does_not_outlast_the_time_budget(lope):
    script = """echo 'lope: can_save'; echo 'lope: {"score": 1}'; sleep 100"""
    done = lope(*program(lope, script, {}, time_budget_s=3), "--json", timeout=60)
    assert "ended without a checkpoint" in done.stderr
    assert statuses(json.loads(done.stdout)) == ["paused"]


def test_a_mutation_that_cannot_run_leaves_the_donor_s_values(lope):
    mutations = {"train_batch_size": [16, 64], "minibatch_size": [16, 64]}
    pbt = {"type": "pbt", "perturbation_interval": 1, "hyperparam_mutations": mutations}
    config = {"train_batch_size": 64, "minibatch_size": 64}
    settings = {"num_samples": 4, "scheduler": pbt, "max_concurrent_trials": 1}
    done = lope(*experiment(lope, config, 12, **settings), "--json")
    assert "without mutation" in done.stderr
    assert statuses(json.loads(done.stdout)) == ["finished"] * 4
