"""Whole runs of DQN, SAC and TD3: on each kind of device, and resumed."""

import numpy as np
import pytest
import runs
import stand_in
from devices import OPENCL

SMALL = {
    "num_envs_per_env_runner": 4,
    "rollout_fragment_length": 3,
    "train_batch_size": 24,
    "training_intensity": 3,
    "num_steps_sampled_before_learning_starts": 24,
    "min_sample_timesteps_per_iteration": 48,
    "replay_buffer_config": {"capacity": 150},
    "exploration_config": {"random_timesteps": 24},
    "observation_filter": "MeanStdFilter",
    "target_network_update_freq": 0,
    "tau": 0.1,
    # Adam's steps stay in proportion to the gradient: rounding is neither hidden nor magnified.
    "adam_epsilon": 0.1,
    "lr": 0.01,
    "model": {"fcnet_hiddens": [12], "fcnet_activation": "tanh"},
}
ENVS = {"DQN": "CartPole-v1", "SAC": "Pendulum-v1", "TD3": "Pendulum-v1"}
LASTING_NOISE = "config.exploration_config.ou_theta=0.3"
PRIORITIES = "config.replay_buffer_config.type=PrioritizedEpisodeReplayBuffer"


def train(run, out, iterations, *settings, env=None):
    args = ["train", "--run", run, "--env", env or ENVS[run], "--config", SMALL, "--seed", 3]
    args += ["--out", out, *runs.stop_at(iterations), "--set", "checkpoint.frequency=1"]
    return args + [word for setting in settings for word in ["--set", setting]]


def assert_learns_the_same(load_tensors, folder, reference):
    """Each network is near the reference's, relative to its path since iteration 1."""
    start = load_tensors(reference / "t0000" / "checkpoint_000001")
    found, expected = load_tensors(folder), load_tensors(reference)
    for owner in ["model", "target", "critic", "critic_target", "alpha"]:
        names = [name for name in expected if name.startswith(f"default_policy/{owner}/")]
        off, moved = (
            sum(((each[name] - expected[name]) ** 2).sum() for name in names)
            for each in (found, start)
        )
        assert not names or np.sqrt(off / moved) < 1e-3, owner


@pytest.mark.parametrize("run", ENVS)
def test_every_device_learns_what_one_thread_does(lope, tmp_path, load_tensors, run):
    large = ["config.train_batch_size=200", "config.training_intensity=25"]
    large += ["config.model.fcnet_hiddens=[40, 33]", *([] if run == "DQN" else [LASTING_NOISE])]
    lope(*train(run, "one", 3, *large), "--device", "cpu", "--threads", 1)
    lope(*train(run, "two", 3, *large), "--device", "cpu", "--threads", 2)
    lope(*train(run, "opencl", 3, *large), "--device", OPENCL.name)
    if stand_in.IS_BUILT:
        stand_in.on_stand_in(lope, *train(run, "cuda", 3, *large), *stand_in.ON_CUDA)
    for other in ["two", "opencl", "cuda"][: 2 + stand_in.IS_BUILT]:
        assert_learns_the_same(load_tensors, tmp_path / other, tmp_path / "one")


LSTM = ["config.model.use_lstm=true", "config.model.lstm_cell_size=5", "config.model.max_seq_len=4"]
POLICIES = ["config.policies=[bugs, cow]", "config.policy_mapping_fn={c*: cow, '*': bugs}"]
RESUMED = {
    "TD3": ("TD3", None, [LASTING_NOISE, PRIORITIES, "config.policy_delay=5"]),
    "TD3 on two threads": ("TD3", None, ["config.threads=2", "config.n_step=[1, 4]"]),
    "DDPG with frames": ("DDPG", "Pendulum-v1", ["config.model.num_framestacks=3"]),
    "recurrent DQN": ("DQN", None, [*LSTM, "config.target_network_update_freq=70"]),
    "recurrent TD3": ("TD3", None, [*LSTM, PRIORITIES]),
    "a crowd's SAC": ("SAC", "crowd", [*POLICIES, LASTING_NOISE, "config.centralized_critic=true"]),
    "a crowd's recurrent SAC": ("SAC", "crowd", [*POLICIES, *LSTM, "config.n_step=2"]),
}


@pytest.mark.parametrize("case", RESUMED)
def test_a_resumed_run_has_the_bits_of_an_unbroken_one(lope, build_dir, tmp_path, case):
    run, env, settings = RESUMED[case]
    env = build_dir / "plugins" / "crowd.so" if env == "crowd" else env
    for out, iterations in [("unbroken", 5), ("run", 2)]:
        lope(*train(run, out, iterations, *settings, env=env), "--device", "cpu")
    lope("resume", "run", "--trust", *runs.stop_at(5))
    runs.assert_same_run(tmp_path / "run", tmp_path / "unbroken")
    learners = runs.rows(tmp_path / "run")[1]["learners"].values()
    assert all(each["num_grad_updates_lifetime"] > 0 for each in learners)
