"""RLlib's experiment files and the flags of `rllib train`, through lope train."""

import json
import signal
import time
from pathlib import Path

import numpy as np
import pytest

SMALL = """
    config:
        framework: torch
        train_batch_size: 64
        sgd_minibatch_size: 32
        num_sgd_iter: 1
        model: {fcnet_hiddens: [8]}
"""
ONE = "small:\n    env: CartPole-v0\n    run: PPO\n    stop: {training_iteration: 2}" + SMALL
SWEEP = (
    "sweep:\n    run: PPO\n    stop: {timesteps_total: 64}\n"
    "    env:\n        grid_search:\n            - CartPole-v1\n            - Acrobot-v1" + SMALL
)
PENDULUM = """
swing:
    env: Pendulum-v1
    run: DDPG
    stop: {timesteps_total: 100, evaluation/episode_reward_mean: 0}
    config:
        horizon: 20
        no_done_at_end: True
        actor_hiddens: [3]
        critic_hiddens: [5, 7]
        learning_starts: 50
        buffer_size: 200
        train_batch_size: 8
        timesteps_per_iteration: 100
        evaluation_interval: 1
        evaluation_num_episodes: 2
"""
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": "/nonexistent"}


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "file.yaml").write_text(text)
        return "file.yaml"

    return write


def stored(folder):
    return json.loads((folder / "experiment.json").read_text())


def test_a_file_has_rllibs_defaults_and_resumes_with_them(lope, write, tmp_path, load_tensors):
    said = lope("train", "-f", write(ONE), "--out", "whole").stderr
    assert said.count("RLlib's defaults") == said.count("config.framework has no effect") == 1
    experiment = stored(tmp_path / "whole")
    assert (experiment["defaults"], experiment["config"]["lr"]) == ("rllib", 5e-5)
    assert lope.json("inspect", "whole")["training"]["defaults"] == "rllib"
    lope("train", "file.yaml", "--out", "halves", "--stop", {"training_iteration": 1})
    said = lope("resume", "halves", "--stop", {"training_iteration": 2}).stderr
    assert "no effect" not in said
    np.testing.assert_equal(load_tensors(tmp_path / "halves"), load_tensors(tmp_path / "whole"))


def test_a_horizon_and_two_sizes_of_network(lope, write, tmp_path, load_tensors):
    last = lope.json("train", write(PENDULUM), "--out", "run")["trials"][0]["last"]
    assert last["env_runners"]["episode_len_mean"] == 20
    assert last["evaluation"]["env_runners"]["episode_len_mean"] == 20
    assert lope.json("evaluate", "run", "--episodes", 2)["episode_len_mean"] == 20
    shapes = {name: tensor.shape for name, tensor in load_tensors(tmp_path / "run").items()}
    actor = {shape for name, shape in shapes.items() if name.startswith("default_policy/model/")}
    assert actor == {(3, 3), (3,), (1, 3), (1,)}
    assert {(5, 4), (7, 5), (1, 7)} <= set(shapes.values())


@pytest.mark.parametrize(
    ("env", "horizon"), [("Pendulum-v1", 230), ("MultiAgentCartPole", 3), ("ConnectFour", 4)]
)
def test_a_horizon_replaces_the_environments_limit(lope, env, horizon):
    config = {"horizon": horizon, "num_envs_per_env_runner": 2, "train_batch_size": 512}
    config |= {"num_epochs": 1, "min_sample_timesteps_per_iteration": 0}
    args = ["--run", "PPO", "--env", env, "--config", config, "--stop", {"training_iteration": 1}]
    last = lope.json("train", *args)["trials"][0]["last"]
    assert last["env_runners"]["episode_len_mean"] == horizon


def test_several_experiments_run_in_turn(lope, write, tmp_path):
    done = lope.json("train", write(ONE + SWEEP), "--out", "all")["experiments"]
    assert [each.pop("name") for each in done] == ["small", "sweep"]
    assert done == [lope.json("status", f"all/{name}") for name in ("small", "sweep")]
    assert [each["counts"]["finished"] for each in done] == [1, 2]
    assert "lope resume all/small" in lope.refuses("train", "file.yaml", "--out", "all")
    for command in (["report"], ["resume"], ["evaluate"], ["export", "--c", "policy.c"]):
        assert "one that it holds, such as all/small" in lope.refuses(*command, "all")
    alone = lope.json("train", "file.yaml", "--experiment-name", "small", "--out", "one")
    assert alone["dir"] == str(tmp_path / "one")


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (SWEEP.replace("PPO", "APEX"), "the nearest algorithm is DQN"),
        (SWEEP.replace("Acrobot-v1", "Acrobat-v1"), "unknown environment 'Acrobat-v1'"),
        (SWEEP.replace("timesteps_total", "timestep_total"), "unknown metric timestep_total"),
        (SWEEP + "        num_gpus: 1\n", "--device cpu"),
        (SWEEP + "    name: small\n", "a name of its own"),
        (SWEEP.replace("sweep", ".."), "a name of its own"),
    ],
)
def test_a_mistake_in_a_later_one_stops_all(lope, write, tmp_path, second, words):
    assert words in lope.refuses("train", write(ONE + second), env=NO_GPU)
    assert [path.name for path in tmp_path.iterdir()] == ["file.yaml"]


def test_one_that_fails_leaves_the_rest_to_run(lope, write):
    broken = PENDULUM.replace("swing", "broken") + "        critic_lr: 1e38\n"
    done = lope.json("train", write(broken + ONE), status=1)["experiments"]
    assert [each["trials"][0]["status"] for each in done] == ["failed", "finished"]
    assert ["error" in each for each in done] == [True, False]


def test_a_signal_names_those_not_started(lope, write, tmp_path):
    endless = ONE.replace("training_iteration: 2", "training_iteration: 1e9")
    process = lope.start("train", write(endless + SWEEP), "--out", "all")
    deadline = time.monotonic() + 60
    while not (tmp_path / "all/small/t0000/result.json").exists():
        assert time.monotonic() < deadline
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "lope resume all/small" in said
    assert "--experiment-name sweep" in said
    assert not (tmp_path / "all/sweep").exists()


def test_the_flags_of_rllib_train(lope, tmp_path):
    config = "{'use_kl_loss':True, \"grad_clip\": None, 'train_batch_size': 64, 'num_sgd_iter': 1, "
    config += "'timesteps_per_iteration': 0, 'model': {'vf_share_layers': False}}"
    args = ["train", "--run", "PPO", "--env=CartPole-v0", "--config", config, "--local-dir", "~/r"]
    args += ["--experiment-name", "mine", "--stop", '{"training_iteration": 5}']
    more = ["--checkpoint-freq", 2, "--checkpoint-at-end", "--ray-num-gpus", 1, "--torch", "-v"]
    home = {"HOME": str(tmp_path)}
    said = lope(*args, *more, "-vv", env=home).stderr
    for flag in ("--ray-num-gpus", "--torch", "-v", "-vv"):
        assert said.count(f"warning: {flag} has no effect") == 1
    trial, settings = tmp_path / "r/mine/t0000", stored(tmp_path / "r/mine")["config"]
    assert (settings["use_kl_loss"], settings["grad_clip"]) == (True, None)
    assert {2, 4, 5} <= {int(path.name[-6:]) for path in trial.glob("checkpoint_*")}
    again = lope.json(*args, "--restore", trial / "checkpoint_000004", env=home)
    assert again["dir"] == str(tmp_path / "r/mine-2")
    assert len((tmp_path / "r/mine-2/t0000/result.json").read_text().splitlines()) == 1


def test_the_flags_that_set_the_tuner(lope, write):
    args = ["--scheduler-config", {"max_t": 9, "mode": "min"}, "--scheduler", "AsyncHyperBand"]
    args += ["--max-failures=2", "--resources-per-trial", {"cpu": 1}, "--keep-checkpoints-num", 3]
    args += ["--checkpoint-score-attr", "episode_reward_mean", "--dry-run"]
    experiment = lope.json("train", "--config-file", write(SWEEP), *args)["experiment"]
    assert (experiment["scheduler"]["type"], experiment["scheduler"]["max_t"]) == ("asha", 9)
    assert (experiment["mode"], experiment["max_failures"]) == ("min", 2)
    assert experiment["resources_per_trial"]["cpu"] == 1
    assert experiment["checkpoint"]["num_to_keep"] == 3
    assert experiment["checkpoint"]["score_attribute"] == "episode_reward_mean"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["train", "--resume"], "lope resume DIR"),
        (["train", "--ray-address", "auto"], "executor=ray"),
        (["train", "--ray-num-gpus", "one"], "a whole number"),
        (["train", "--checkpoint-frequency", "1"], "did you mean --checkpoint-freq?"),
        (["train", "--torch=1"], "takes no value"),
        (["train", "--run=PPO", "--env=x", "--checkpoint-freq", "x"], "--checkpoint-freq: check"),
        (["resume", "x", "-v"], "has no flag -v"),
        (["list", "options", "SimpleQ"], "the nearest algorithm is DQN"),
    ],
)
def test_bad_flags(lope, args, words):
    assert words in lope.refuses(*args)


@pytest.mark.parametrize("remedy", [["--device", "cpu"], ["--ray-num-gpus", "0"]])
def test_a_gpu_that_is_not_here(lope, write, remedy):
    file = write(ONE + "        num_gpus: 1\n")
    assert "--device cpu" in lope.refuses("train", file, env=NO_GPU)
    assert "could not run here" in lope("train", file, "--dry-run", env=NO_GPU).stderr
    last = lope.json("train", file, *remedy, env=NO_GPU)["trials"][0]["last"]
    assert last["device"].startswith("cpu")


def test_a_dry_run_prints_what_would_be_stored(lope, write, tmp_path):
    planned = lope.json("train", write(ONE), "--dry-run", "--out", "run")
    assert [path.name for path in tmp_path.iterdir()] == ["file.yaml"]
    lope("train", "file.yaml", "--out", "run")
    assert planned == {"num_trials": 1, "experiment": stored(tmp_path / "run")}


@pytest.mark.parametrize(
    ("text", "ending"), [(SWEEP, "# 6 trials\n"), (ONE + SWEEP, "# 9 trials in 2 experiments\n")]
)
def test_a_dry_runs_text_is_an_experiment_file(lope, write, text, ending):
    args = [write(text), "--dry-run", "--num-samples", 3]
    printed, planned = lope("train", *args).stdout, lope.json("train", *args)
    assert printed.endswith(ending)
    assert planned["num_trials"] == int(ending.split()[1])
    assert lope.json("train", write(printed), "--dry-run") == planned


def test_a_dry_run_tells_a_mistake_from_what_this_machine_lacks(lope, write):
    dry = ["train", write(ONE), "--dry-run"]
    assert "unknown metric" in lope.refuses(*dry, "--stop", {"reward": 1})
    assert "its successor is Pendulum-v1" in lope.refuses(*dry, "--env", "Pendulum-v0")
    assert "DQN" in lope.refuses("train", "--run", "DQN", "--env", "Pendulum-v1", "--dry-run")
    assert "could not run here: " in lope(*dry, "--env", "HalfCheetah-v5").stderr
    assert "nowhere does not exist" in lope(*dry, "--restore", "nowhere").stderr


def test_the_migration_page_has_the_defaults_that_apply(lope):
    page = (Path(__file__).parents[2] / "docs/migration.md").read_text()
    section = page[page.index("## Defaults") : page.index("A file from 2021")]
    tables = [part.splitlines() for part in section.split("\n\n") if part.startswith("| | ")]
    assert len(tables) == 2
    for heading, _, *lines in tables:
        rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]
        for column, run in enumerate(heading.replace("|", " ").split(), 1):
            env = "CartPole-v1" if run == "DQN" else "Pendulum-v1"
            args = ["train", "--run", run, "--env", env, "--set=defaults=rllib", "--dry-run"]
            listed = [f"--set=config.{row[0]}={row[column]}" for row in rows if row[column]]
            implied, spelled = (lope.json(*args, *more)["experiment"] for more in ([], listed))
            assert implied["config"] == spelled["config"]
