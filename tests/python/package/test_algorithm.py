"""Training, saving and acting through an algorithm, and through Policy.load."""

import json
import math
import os
import pathlib
import re
import signal
import threading
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from lope import Policy, tune
from lope._checkpoints import Stored
from lope.agents.ppo import DEFAULT_CONFIG, PPOTrainer
from lope.algorithms.algorithm import Algorithm
from lope.algorithms.ppo import PPO, PPOConfig
from lope.errors import ConfigError

SMALL = {
    "train_batch_size": 128,
    "min_sample_timesteps_per_iteration": 0,
    "num_envs_per_env_runner": 4,
    "model": {"fcnet_hiddens": [8]},
    "device": "cpu",
    "threads": 1,
}
OBSERVATIONS = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small(env="CartPole-v1", **settings):
    return PPOConfig.from_dict(SMALL).environment(env).training(**settings)


def weights_of(algorithm):
    return algorithm.get_weights()["default_policy"]


def assert_same_weights(first, second):
    np.testing.assert_equal(weights_of(first), weights_of(second))


def forward(weights, network, observations):
    """The default model with one hidden layer, behind its filter."""
    mean, variance = weights["observation_filter/mean"], weights["observation_filter/variance"]
    inputs = np.clip((observations - mean) / np.sqrt(variance + 1e-8), -10, 10)
    hidden = np.tanh(inputs @ weights[f"{network}.0.weight"].T + weights[f"{network}.0.bias"])
    return hidden @ weights[f"{network}_head.weight"].T + weights[f"{network}_head.bias"]


class Corridor(gymnasium.Env):
    """Calls `on_step`, if it is given one."""

    observation_space = spaces.Dict(place=spaces.Discrete(3, start=1), wind=spaces.Box(-1, 1, (2,)))
    action_space = spaces.Tuple((spaces.Discrete(2, start=5), spaces.Box(2, 3, (1,))))

    def __init__(self, config):
        self.on_step = config.get("on_step", lambda: None)

    def reset(self, *, seed=None, options=None):
        return {"place": 1, "wind": np.zeros(2, np.float32)}, {}

    def step(self, action):
        self.on_step()
        return self.reset()[0], 1.0, True, False, {}


def test_it_learns_exactly_what_the_command_line_does(lope, load_tensors):
    flags = ["--run=PPO", "--env=CartPole-v1", "--seed=7", "--stop={training_iteration: 3}"]
    trial = lope.json("train", *flags, "--config", json.dumps(SMALL), "--out=run")["trials"][0]
    with small(seed=7).build() as algorithm:
        result = [algorithm.train() for _ in range(3)][-1]
        np.testing.assert_equal(
            load_tensors(algorithm.save("checkpoint")), load_tensors(trial["checkpoint"])
        )
    mean = trial["last"]["env_runners"]["episode_return_mean"]
    assert result["env_runners"]["episode_return_mean"] == pytest.approx(mean)
    assert result["episode_reward_mean"] == pytest.approx(mean)
    assert result["timesteps_total"] == result["num_env_steps_sampled_lifetime"] == 384
    assert result["info"]["learner"]["default_policy"]["learner_stats"]["entropy"] > 0
    assert result["training_iteration"] == algorithm.iteration == 3
    for path in ("run", "run/t0000", trial["checkpoint"]):
        assert Algorithm.from_checkpoint(path).iteration == 3


def test_a_mean_of_no_episodes_is_nan():
    result = small("Pendulum-v1").build().train()
    assert math.isnan(result["env_runners"]["episode_return_mean"])
    assert math.isnan(result["episode_reward_mean"])


def test_restoring_carries_on_bit_for_bit(tmp_path):
    original = small().build()
    original.train()
    saved = original.save("relative/folder")
    assert saved == saved.checkpoint.path == str(tmp_path / "relative/folder")
    assert saved.metrics["training_iteration"] == 1
    original.evaluate()
    original.compute_single_action(OBSERVATIONS[0])
    original.train()

    restored, opened = small().build(), PPO.from_checkpoint(saved.checkpoint)
    restored.restore_from_path(tmp_path / "relative/folder/state.safetensors")
    for algorithm in (restored, opened):
        assert algorithm.train()["training_iteration"] == 2
        assert_same_weights(algorithm, original)
    assert opened.config.model["fcnet_hiddens"] == [8]


def test_saving_with_no_path_keeps_each_iteration_apart(tmp_path):
    first, second = small().build(), small().build()
    paths = [first.save(), second.save_to_path()]
    first.train()
    paths.append(first.save())
    assert len(set(paths)) == 3
    assert all(path.startswith(str(tmp_path / "lope_results")) for path in paths)
    second.restore(first.logdir)
    assert second.iteration == 1


def test_a_checkpoint_that_does_not_fit_is_refused_and_changes_nothing():
    saved = small(model={"fcnet_activation": "relu"}, seed=1).build().save()
    algorithm = small().build()
    with pytest.raises(ConfigError, match=r"fcnet_activation.*cannot change from relu to tanh"):
        algorithm.restore(saved)
    with pytest.raises(ConfigError, match="missing"):
        algorithm.restore("missing")
    with pytest.raises(ConfigError, match="not a path on this machine"):
        algorithm.save("s3://bucket/run")
    assert_same_weights(algorithm, small().build())
    assert algorithm.train()["training_iteration"] == 1


def test_objects_are_recalled_only_for_folders_that_this_process_saved():
    saved = small(Corridor).build().save("here")
    assert Algorithm.from_checkpoint(saved).config.env is Corridor
    os.rename("here", "elsewhere")
    with pytest.raises(ConfigError, match="Corridor"):
        Algorithm.from_checkpoint("elsewhere")
    assert Algorithm.from_checkpoint("elsewhere", env=Corridor, lr=0.5).config.lr == 0.5


def test_the_2021_trainer():
    config = DEFAULT_CONFIG.copy()
    config.update(SMALL, num_workers=0, framework="tf", eager_tracing=True)
    trainer = PPOTrainer(config=config, env="CartPole-v1")
    trainer.train()
    assert trainer.save("old") == os.path.abspath("old/checkpoint_000001")
    assert trainer.compute_action(OBSERVATIONS[0]) in (0, 1)
    assert trainer.evaluate()["evaluation"]["episode_reward_mean"] >= 8


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_actions_values_and_weights_agree_with_numpy(device):
    donor = small(seed=1, lr=0.01).build()
    donor.train()
    algorithm = small(device=device).build()
    policy = algorithm.get_policy()
    policy.act(OBSERVATIONS)
    algorithm.set_weights(donor.get_weights())
    assert_same_weights(algorithm, donor)

    logits = forward(weights_of(donor), "policy", OBSERVATIONS)
    log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    assert len(set(logits.argmax(axis=1))) == 2
    for each in (policy, Policy.load(algorithm.save(), device=device)):
        np.testing.assert_array_equal(each.act(OBSERVATIONS), logits.argmax(axis=1))
        assert each.act(list(OBSERVATIONS[3])) == logits[3].argmax()
        actions, _, extras = each.compute_actions(OBSERVATIONS)
        assert (actions != logits.argmax(axis=1)).any()
        np.testing.assert_allclose(extras["action_logp"], log_probs[range(50), actions], atol=1e-4)
        values = forward(weights_of(donor), "value", OBSERVATIONS)[:, 0]
        np.testing.assert_allclose(extras["vf_preds"], values, atol=1e-4)
        np.testing.assert_equal(each.get_weights(), weights_of(donor))
    chosen = algorithm.compute_actions(dict(enumerate(OBSERVATIONS)), explore=False)
    assert list(chosen.values()) == list(logits.argmax(axis=1))


def test_training_goes_on_from_weights_that_were_set():
    donor, algorithm, twin = small(seed=1).build(), small().build(), small().build()
    algorithm.set_weights(donor.get_weights())
    twin.restore(algorithm.save())
    algorithm.train()
    twin.train()
    assert_same_weights(algorithm, twin)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"other": {}}, "no policy 'other'"),
        ({"default_policy": {"layer": 0}}, "the model has no layer"),
        ({"default_policy": {"policy_head.bias": [1]}}, r"shape \(1,\)"),
        ({"default_policy": {"value_head.bias": [1], "policy_head.bias": [0, 1e99]}}, "infinity"),
    ],
)
def test_wrong_weights_change_nothing(weights, message):
    algorithm = small().build()
    with pytest.raises(ConfigError, match=message):
        algorithm.set_weights(weights)
    assert_same_weights(algorithm, small().build())


def test_a_loaded_policy_needs_no_environment_and_keeps_the_spaces():
    small(Corridor).build().save("saved")
    os.rename("saved", "moved")
    policy = Policy.load("moved")
    assert policy.action_space == Corridor.action_space
    one = {"place": 3, "wind": [0.5, -0.5]}
    assert all(policy.act(one, explore=True) in Corridor.action_space for _ in range(20))
    stacked = {"place": np.array([3, 3]), "wind": np.array([one["wind"]] * 2)}
    expected = tuple(np.stack([part, part]) for part in policy.act(one))
    for batch in ([one, one], stacked):
        for found, part in zip(policy.act(batch), expected, strict=True):
            np.testing.assert_allclose(found, part, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros(3), r"shape \(3,\)"),
        (np.zeros((2, 3)), r"shape \(2, 3\)"),
        ([0, 0, math.nan, 0], "(?i)nan"),
        ((np.zeros(4), {}), "take the first"),
        (None, "None"),
    ],
)
def test_a_wrong_observation_is_refused(observation, message):
    algorithm = small().build()
    with pytest.raises(ConfigError, match=message):
        algorithm.compute_single_action(observation)
    assert algorithm.compute_single_action(np.zeros(4)) in (0, 1)


def test_evaluation_plays_new_episodes_of_the_set_number():
    algorithm = small("Pendulum-v1", evaluation_duration=3).build()
    first, second = algorithm.evaluate()["env_runners"], algorithm.evaluate()["env_runners"]
    assert (first["num_episodes"], first["episode_len_mean"]) == (3, 200)
    assert first["episode_return_mean"] != second["episode_return_mean"]


def test_ctrl_c_leaves_the_algorithm_whole():
    steps = []

    def count():
        steps.append(None)
        if len(steps) == 10:
            signal.raise_signal(signal.SIGINT)

    algorithm = small(Corridor, env_config={"on_step": count}).build()
    with pytest.raises(KeyboardInterrupt):
        algorithm.train()
    algorithm.save()
    undisturbed = small(Corridor).build()
    for each in (algorithm, undisturbed):
        while each.iteration < 2:
            each.train()
    assert_same_weights(algorithm, undisturbed)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_it_serves_one_call_at_a_time():
    refusals = []

    def attempt():
        for call in (algorithm.train, algorithm.stop, algorithm.get_weights):
            try:
                call()
            except RuntimeError as error:
                refusals.append("busy" in str(error))

    def intrude():
        if not refusals:
            attempt()
            thread = threading.Thread(target=attempt)
            thread.start()
            thread.join()

    algorithm = small(Corridor, env_config={"on_step": intrude}).build()
    assert algorithm.train()["training_iteration"] == 1
    assert refusals == [True] * 6
    algorithm.stop()
    algorithm.stop()
    with pytest.raises(RuntimeError, match="stopped"):
        algorithm.train()


def test_a_dropped_algorithm_closes_its_environments():
    closed = []

    class Closing(Corridor):
        def close(self):
            closed.append(self)

    algorithm = small(Closing).callbacks(on_train_result=lambda: None).build()
    algorithm.train()
    algorithm.get_policy()
    reference = weakref.ref(algorithm)
    del algorithm
    assert reference() is None and len(closed) == 4


def test_a_subclass_may_extend_step_but_not_the_learning():
    class Extended(PPO):
        def step(self):
            return super().step() | {"mine": self.iteration}

    assert Extended(small()).train()["mine"] == 1
    with pytest.raises(ConfigError, match="training_step, which lope would never call"):
        type("Changed", (PPO,), {"training_step": lambda self: None})


def test_the_2021_trainer_is_tuned_like_its_algorithm():
    config = SMALL | {"env": "CartPole-v1"}
    analysis = tune.run(PPOTrainer, config=config, stop={"training_iteration": 2}, verbose=0)
    assert PPOTrainer.from_checkpoint(analysis.trials[0].checkpoint).iteration == 2


def test_the_manuals_examples_run():
    page = pathlib.Path(__file__).parents[3] / "docs/python.md"
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {"__name__": "example"})


def test_a_policy_imports_no_model_however_its_checkpoint_spells_the_key(monkeypatch, tmp_path):
    with PPOConfig().environment("CartPole-v1").build_algo() as algorithm:
        path = algorithm.save_to_path(tmp_path / "saved")
    training = Stored(path).training()
    del training["config"]["model"]["custom_model"]
    training["config"]["model.custom_model"] = "planted:Model"
    monkeypatch.setattr(Stored, "training", lambda self: training)
    with pytest.raises(ConfigError, match=r"names the model 'planted:Model'.*trust=True"):
        Policy.load(path)
