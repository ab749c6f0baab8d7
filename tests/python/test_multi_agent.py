"""Several agents: sampling and learning, mostly on tests/plugins/crowd.c."""

import contextlib
import json
import os
import re
import sqlite3
from pathlib import Path

import crowd as oracle
import numpy as np
import pytest
import runs
from devices import OPENCL
from runs import stop_at, train
from tuning import wait_for

from bench.footprint import resident_sizes

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
POLICIES = ["config.policies=[bugs, cow]", "config.policy_mapping_fn={c*: cow, '*': bugs}"]
AGENTS_OF = {"bugs": ["ant", "bee"], "cow": ["cow"]}
SMALL_BOARD = "config.model.conv_filters=[[4, 3, 2]]"
RETURNS = "module_episode_returns_mean"
# Or a sanitized build keeps what is freed.
ASAN = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}


@pytest.fixture
def crowd(build_dir):
    return build_dir / "plugins" / "crowd.so"


def under(tensors, prefix):
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


@pytest.mark.parametrize(("steps", "centralized"), [(3, False), (3, True), (40, True)])
def test_rewards_and_advantages_follow_each_agent(
    lope, crowd, tmp_path, load_tensors, steps, centralized
):
    """With frozen weights, the value loss and the explained variance give the advantages away."""
    copies, rollouts = 16, 8
    config = {
        "num_envs_per_env_runner": copies,
        "train_batch_size": copies * steps,
        "min_sample_timesteps_per_iteration": 0,
        "metrics_num_episodes_for_smoothing": 10_000,
        "minibatch_size": 1,
        "num_epochs": 1,
        "lr": 0,
        "gamma": 0.9,
        "lambda": 0.8,
        "observation_filter": "NoFilter",
        "normalize_rewards": False,
        "centralized_critic": centralized,
        "model": {"fcnet_hiddens": []},
        "policies": {"bugs": None, "cow": {"config": {"gamma": 0.5}}},
    }
    args = ["train", "--run", "PPO", "--env", crowd, "--config", config, "--set", POLICIES[1]]
    lope(*args, "--threads=1", "--out=run", *stop_at(rollouts), env={"CROWD_LOG": "log"})
    log, tensors = oracle.read(tmp_path / "log"), load_tensors(tmp_path / "run")
    rows = runs.rows(tmp_path / "run")
    episodes = [episode for copy in log for episode in copy.episodes]
    for (policy, agents), gamma in zip(AGENTS_OF.items(), [0.9, 0.5], strict=True):
        model = under(tensors, f"{policy}/model/")
        (weights,) = model["value_head.weight"]
        assert len(weights) == (12 if centralized else 3)
        assert model["policy_head.weight"].shape[1] == 3  # the actor sees only its own
        weights = np.concatenate([weights[:3], weights[3:] / 4])  # the others count for less

        def value(seen, weights=weights):
            return weights @ seen[: len(weights)]

        for rollout, row in enumerate(rows):
            expected = oracle.advantages(log, agents, rollout, steps, value, gamma, 0.8)
            if len(expected):
                loss = row["learners"][policy]["vf_loss_unclipped"]
                assert loss == pytest.approx(np.mean(expected**2), rel=1e-4), (policy, rollout)
        returns = [[r[agent] for agent in agents if agent in r] for _, _, r in episodes]
        mean = np.mean([sum(each) for each in returns if each])
        assert rows[-1]["env_runners"][RETURNS][policy] == pytest.approx(mean, rel=1e-5)
    sampled = rows[-1]["env_runners"]
    assert rows[-1]["num_env_steps_sampled_lifetime"] == copies * steps * rollouts
    assert sampled["num_episodes_lifetime"] == len(episodes) > copies
    assert sampled["episode_len_mean"] == pytest.approx(np.mean([each[1] for each in episodes]))
    total = np.mean([sum(each[2].values()) for each in episodes])
    assert sampled["episode_return_mean"] == pytest.approx(total, rel=1e-5)


RUNS = {
    "plain": [],
    "complete episodes": ["config.batch_mode=complete_episodes"],
    "self-play": ["config.self_play={interval: 1, pool_size: 2}", "config.centralized_critic=true"],
    "memory": ["config.model.use_lstm=true", "config.model.lstm_cell_size=8", "config.self_play=1"],
    "memory and a critic": [
        "config.policies.bugs.config.model={use_lstm: true, lstm_cell_size: 8}",
        "config.centralized_critic=true",
    ],
}


@pytest.mark.parametrize("name", [*RUNS, "ConnectFour", "MultiAgentCartPole"])
def test_a_resumed_run_is_the_unbroken_one(lope, crowd, tmp_path, name):
    """The plugin also refuses any illegal action, in training and in evaluation."""
    env, settings = (
        (crowd, POLICIES + RUNS[name]) if name in RUNS else (name, ["config.self_play=1"])
    )
    settings += [SMALL_BOARD] if name == "ConnectFour" else []
    lope(*train("whole", 5, *settings, env=env, threads=2))
    lope(*train("split", 3, *settings, env=env, threads=2))
    lope("resume", "split", "--trust", *stop_at(5))
    runs.assert_same_run(tmp_path / "split", tmp_path / "whole")
    evaluation = runs.rows(tmp_path / "whole")[3]["evaluation"]["env_runners"]
    assert sum(evaluation[RETURNS].values()) == pytest.approx(evaluation["episode_return_mean"])


def test_a_run_with_images_frames_memory_and_a_joint_critic_resumes_exactly(lope, tmp_path):
    model = "{conv_filters: [[3, 3, 2]], fcnet_hiddens: [5], use_gru: true, lstm_cell_size: 7}"
    settings = [f"config.model={model}", "config.model.num_framestacks=2", "config.self_play=1"]
    settings += ["config.model.max_seq_len=3", "config.centralized_critic=true"]
    lope(*train("whole", 4, *settings, env="ConnectFour", threads=3))
    lope(*train("split", 2, *settings, env="ConnectFour", threads=3))
    lope("resume", "split", *stop_at(4))
    runs.assert_same_run(tmp_path / "split", tmp_path / "whole")


def test_complete_episodes_leave_none_unfinished(lope, crowd, tmp_path):
    settings = [*POLICIES, *RUNS["complete episodes"], "config.evaluation_interval=0"]
    lope(*train("run", 2, *settings, env=crowd), env={"CROWD_LOG": "log"})
    log = oracle.read(tmp_path / "log")
    assert all(copy.began == copy.time for copy in log)
    steps = runs.rows(tmp_path / "run")[-1]["num_env_steps_sampled_lifetime"]
    assert steps == sum(copy.time for copy in log) > 2 * runs.STEPS_PER_ITERATION


def test_only_the_policies_to_train_change(lope, crowd, tmp_path):
    settings = [*POLICIES, "config.policies_to_train=[cow]", "checkpoint.frequency=1"]
    lope(*train("run", 3, *settings, env=crowd))
    first, last = (runs.bits(tmp_path / "run/t0000" / name) for name in runs.names(1, 3))
    assert under(first, "bugs/") == under(last, "bugs/") != {}
    assert not under(last, "bugs/optimizer/")
    assert under(first, "cow/model/") != under(last, "cow/model/")
    assert list(runs.rows(tmp_path / "run")[-1]["learners"]) == ["cow"]
    assert "policy cow: mean return" in lope("evaluate", "run", "--trust").stdout


def test_the_pool_holds_the_latest_past_versions(lope, tmp_path):
    settings = ["config.self_play={interval: 2, pool_size: 2}", "checkpoint.frequency=1"]
    lope(*train("run", 7, *settings, SMALL_BOARD, env="ConnectFour"))
    at = {n: runs.bits(tmp_path / "run/t0000" / runs.names(n)[0]) for n in (4, 6, 7)}
    for place, iteration in enumerate([6, 4]):
        past = under(at[7], f"past/default_policy/{place}/model/")
        assert past == under(at[iteration], "default_policy/model/") != {}
    returns = [row["env_runners"][RETURNS] for row in runs.rows(tmp_path / "run")]
    assert [each["past"] is None for each in returns] == [True] * 2 + [False] * 5


def test_memory_does_not_grow_with_the_agents_that_pass(lope, crowd, tmp_path):
    settings = [*POLICIES, "config.num_epochs=1", "config.evaluation_interval=0"]
    settings.append("config.min_sample_timesteps_per_iteration=20000")
    process = lope.start(*train("run", runs.FOREVER, *settings, env=crowd), env=ASAN)
    log = tmp_path / "run/t0000/result.json"

    def iterations():
        return log.read_bytes().count(b"\n") if log.exists() else 0

    def peak_after(count):
        wait_for(lambda: iterations() >= count)
        return resident_sizes(process.pid)["VmHWM"]

    early = peak_after(2)
    # In MiB. The later 200,000 steps hold over 150,000 samples.
    assert peak_after(iterations() + 10) < early + 2


def test_a_run_moves_from_opencl_to_the_cpu(lope, crowd, tmp_path):
    settings = [*POLICIES, *RUNS["self-play"]]
    lope(*train("cpu", 1, *settings, env=crowd))
    lope(*train("run", 2, *settings, env=crowd), "--device", OPENCL.name)
    done = lope("resume", "run", "--trust", "--device=cpu", *stop_at(3))
    assert "start again" not in done.stderr
    rows, (on_cpu,) = runs.rows(tmp_path / "run"), runs.rows(tmp_path / "cpu")
    assert [row["device"] for row in rows] == [OPENCL.name] * 2 + ["cpu"]
    for policy in AGENTS_OF:
        for key in ["vf_loss", "entropy"]:
            expected = on_cpu["learners"][policy][key]
            assert rows[0]["learners"][policy][key] == pytest.approx(expected, rel=1e-3)


def test_other_policies_for_the_agents_start_new_episodes(lope):
    lope(*train("run", 1, "config.policies=[agent_0, agent_1]", env="MultiAgentCartPole"))
    swapped = "config.policy_mapping_fn={agent_0: agent_1, agent_1: agent_0}"
    assert "start again" in lope("resume", "run", *stop_at(2), "--set", swapped).stderr
    other = "config.policies.agent_1.config.model.fcnet_activation=relu"
    assert "cannot change from tanh to relu" in lope.refuses("resume", "run", "--set", other)


def test_a_resumed_run_may_change_who_trains_and_turn_self_play_on_or_off(lope, tmp_path):
    settings = ["config.policies=[agent_0, agent_1]", "config.policies_to_train=[agent_0]"]
    lope(*train("run", 1, *settings, "checkpoint.frequency=1", env="MultiAgentCartPole"))
    for stop, trained, self_play in [(2, "agent_1", 1), (3, "agent_1", 0)]:
        changes = [f"config.policies_to_train=[{trained}]", f"config.self_play={self_play}"]
        done = lope("resume", "run", *stop_at(stop), *(f"--set={each}" for each in changes))
        assert "policies_to_train or self_play has changed" in done.stderr
    at = [runs.bits(tmp_path / "run/t0000" / name) for name in runs.names(1, 2, 3)]
    for part in ["model/", "observation_filter/"]:
        assert under(at[2], f"agent_0/{part}") == under(at[0], f"agent_0/{part}") != {}
        assert under(at[1], f"agent_1/{part}") != under(at[0], f"agent_1/{part}")
    assert under(at[1], "past/agent_1/0/model/") == under(at[1], "agent_1/model/")
    assert at[1]["agent_1/optimizer/steps"] != at[2]["agent_1/optimizer/steps"]
    assert not under(at[2], "past/")


def test_pbt_tunes_each_policys_own_options(lope, tmp_path):
    experiment = {
        "run": "PPO",
        "env": "MultiAgentCartPole",
        "stop": {"training_iteration": 5},
        "num_samples": 4,
        "metric": "policy_reward_mean/agent_1",
        "scheduler": {"type": "pbt", "perturbation_interval": 2, "synch": True},
        "config": runs.SMALL | {"self_play": 1},
    }
    own = {"lr": {"loguniform": [1e-4, 1e-2]}, "model": {"fcnet_hiddens": {"choice": [[8], [12]]}}}
    experiment["config"]["policies"] = {"agent_0": {}, "agent_1": {"config": own}}
    (tmp_path / "pbt.json").write_text(json.dumps(experiment))
    fixed = "scheduler.hyperparam_mutations.policies.agent_1.config.model.fcnet_activation=[relu]"
    assert "PBT cannot change" in lope.refuses("train", "pbt.json", "--set", fixed)
    trials = lope.json("train", "pbt.json", "--out", "run")["trials"]
    assert [trial["status"] for trial in trials] == ["finished"] * 4
    for trial in trials:
        rate = trial["last"]["learners"]["agent_1"]["default_optimizer_learning_rate"]
        assert rate == pytest.approx(trial["config"]["policies"]["agent_1"]["config"]["lr"])
    with contextlib.closing(sqlite3.connect(tmp_path / "run/experiment.db")) as database:
        assert database.execute("select count(*) from lineage").fetchone()[0] >= 2


def test_two_carts_learn_with_a_policy_each(lope):
    example = EXAMPLES / "ppo-multi-agent-cartpole.yaml"
    (trial,) = lope.json("train", example, "--seed", 1, "--out", "run")["trials"]
    assert trial["last"]["env_runners"]["episode_return_mean"] >= 900
    assert trial["last"]["num_env_steps_sampled_lifetime"] < 300_000
    assert min(lope.json("evaluate", "run", "--episodes", 10)[RETURNS].values()) >= 450


def test_self_play_finds_the_winning_moves_of_nim(lope, build_dir, tmp_path, load_tensors):
    args = ["--env", build_dir / "plugins" / "nim.so", "--set", "config.self_play=true"]
    lope("train", "--run", "PPO", *args, "--out", "run", *stop_at(15))
    model = under(load_tensors(tmp_path / "run"), "default_policy/model/")
    hidden = np.eye(16)
    for layer in ["policy.0", "policy.1"]:
        hidden = np.tanh(hidden @ model[f"{layer}.weight"].T + model[f"{layer}.bias"])
    logits = hidden @ model["policy_head.weight"].T + model["policy_head.bias"]
    winning = [sticks for sticks in range(1, 12) if sticks % 4]
    assert [1 + logits[sticks, :sticks].argmax() for sticks in winning] == [s % 4 for s in winning]


FAULTS = {
    "step": "step_agents failed: the barn is on fire",
    "NaN observation": "agent bee: element 2 of the observation at x is NaN",
    "empty mask": "agent bee: the action_mask of the observation allows no action",
    "NaN reward": "agent bee: the reward is NaN",
    "absent reward": "agent bee: it has a reward, but was not in the episode",
    "vanishes": "agent bee: it is no longer present",
}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        *((name, f"Crowd, copy 1, step 2 of its episode: {said}") for name, said in FAULTS.items()),
        ("reset", "Crowd, copy 1: reset_agents failed: the gate is shut"),
        ("nobody acts", "no agent has been asked to act for 10000 steps"),
    ],
)
def test_a_fault_names_its_copy_step_and_agent(lope, crowd, fault, words):
    args = train("run", 100, *POLICIES, "config.evaluation_interval=0", env=crowd)
    assert words in lope(*args, status=1, env={"PLUGIN_FAULT": fault}).stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no agents", "lists 0 agents"),
        ("no name", "agent 1 has no name"),
        ("twins", "agent 1 of Crowd has no name of its own"),
        ("not JSON", "agent bee: action_space is not JSON"),
        ("Text", "agent bee: the action space is a Text"),
    ],
)
def test_a_bad_list_of_agents_is_refused(lope, crowd, fault, words):
    assert words in lope.refuses(
        *train("run", 1, *POLICIES, env=crowd), env={"PLUGIN_FAULT": fault}
    )


MISTAKES = [
    ("{}", "agents ant and cow share the policy default_policy, but their observation spaces"),
    ("{policies: [ant, cow]}", "no policy is named after the agent bee"),
    ("{policies: [ant, bee, cow, elk]}", "the policy elk plays no agent.* are ant, bee, cow"),
    ("{policies: [p], policy_mapping_fn: {'a??': p, 'b?': p}}", "agent bee matches no pattern"),
    ("{policies: [p, q], policy_mapping_fn: {'*': r}}", "names the policy r, .* has only p, q"),
    ("{policies: [p], policies_to_train: [q]}", "policies_to_train names the policy q"),
    ("{policies: [p], policies_to_train: []}", "one policy's name or more"),
    ("{policy_mapping_fn: cows}", "must be a mapping like"),
    ("{policies: [p, p]}", "lists p twice"),
    ("{policies: [a/b]}", "cannot name a policy"),
    ("{policies: [envs]}", "envs cannot name a policy"),
    ("{policies: {p: {lr: 1}}}", "go under its key config"),
    ("{policies: {p: {config: {lr: -1}}}}", r"config.policies.p.config.lr is -1, but must be"),
    ("{policies: {p: {config: {gama: 1}}}}", r"nearest known one is config.gamma \(in"),
    ("{policies: {p: {config: {batch_mode: x}}}}", "is the same for every policy"),
    ("{policies: {p: {config: {num_sgd_iter: 1, num_epochs: 2}}}}", "num_epochs a second time"),
    ("{policies: {p: {config: {minibatch_size: 9999}}}}", "policy p: .* at most the batch's"),
    ("{policies: {p: {config: {gamma: {uniform: [0, 2]}}}}}", "which can give 2"),
    ("{multiagent: {count_steps_by: agent_steps}}", "counts only env_steps"),
    ("{policies: [ant, bee, cow], max_agents: 2}", "max_agents is 2, and Crowd has 3 agents"),
]


@pytest.mark.parametrize(("config", "pattern"), MISTAKES)
def test_a_mistake_gets_one_message_at_once(lope, crowd, tmp_path, config, pattern):
    message = lope.refuses("train", "--run=PPO", "--env", crowd, "--config", config, "--out=run")
    assert re.search(pattern, message), message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("setting", ["policies=[a]", "self_play=true", "centralized_critic=true"])
def test_one_agent_takes_no_settings_for_several(lope, setting):
    message = lope.refuses(*train("run", 1, f"config.{setting}"))
    assert f"config.{setting.split('=')[0]} needs a multi-agent environment" in message


def test_the_spelling_of_2021_is_the_same_run(lope, crowd, tmp_path):
    old = {
        "policies": {"bugs": [None, None, None, {"num_sgd_iter": 1}], "cow": None},
        "policy_mapping_fn": {"c*": "cow", "*": "bugs"},
        "count_steps_by": "env_steps",
    }
    lope(*train("old", 1, f"config.multiagent={json.dumps(old)}", env=crowd))
    lope(*train("new", 1, *POLICIES, "config.policies.bugs.config.num_epochs=1", env=crowd))
    runs.assert_same_run(tmp_path / "old", tmp_path / "new")
    steps = {name: t for name, t in runs.final_bits(tmp_path / "new").items() if "/steps" in name}
    lope(*train("usual", 1, *POLICIES, env=crowd))
    usual = runs.final_bits(tmp_path / "usual")
    assert [name for name in steps if steps[name] != usual[name]] == ["bugs/optimizer/steps"]


def test_a_plugin_with_every_kind_of_space_learns_and_resumes(lope, build_dir, tmp_path):
    riddle, fast = build_dir / "plugins" / "riddle.so", "config.lr=0.01"
    lope(*train("whole", 10, fast, env=riddle))
    assert lope.json("evaluate", "whole", "--trust")["episode_return_mean"] == 3
    lope(*train("split", 9, fast, env=riddle))
    lope("resume", "split", "--trust", *stop_at(10))
    runs.assert_same_run(tmp_path / "split", tmp_path / "whole")
    for fault, words in [
        ("empty mask", "the action_mask of the observation allows no action"),
        ("no such choice", "the observation at choice is 13, and its space has .* 10 to 12"),
    ]:
        done = lope(*train(fault, 1, env=riddle), status=1, env={"PLUGIN_FAULT": fault})
        assert re.search(f"Riddle, copy 0, step 1 of its episode: {words}", done.stderr)
