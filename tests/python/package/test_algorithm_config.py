"""The config builder, and what `import lope` offers."""

import copy
import math
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import lope
from lope import _cluster, tune
from lope.agents.ppo import DEFAULT_CONFIG
from lope.algorithms.algorithm_config import AlgorithmConfig
from lope.algorithms.ppo import PPO, PPOConfig
from lope.core.rl_module.default_model_config import DefaultModelConfig
from lope.errors import ConfigError


def test_builders_keep_what_was_given_under_current_names():
    config = (
        PPOConfig()
        .environment("CartPole-v1", env_config={"a": 1})
        .environment(env_config={"b": 2})
        .rollouts(num_rollout_workers=2)
        .training(lambda_=0.9, sgd_minibatch_size=np.int64(64), vf_share_layers=True)
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[8]))
        .evaluation(evaluation_config=PPOConfig.overrides(explore=True))
        .debugging(seed=3)
    )
    assert config.to_dict() == {
        "env": "CartPole-v1",
        "env_config": {"a": 1, "b": 2},
        "num_env_runners": 2,
        "lambda": 0.9,
        "minibatch_size": 64,
        "model": {"vf_share_layers": True, "fcnet_hiddens": [8]},
        "evaluation_config": {"explore": True},
        "seed": 3,
    }
    assert (config.lambda_, config["num_workers"], config.get("num_sgd_iter")) == (0.9, 2, 5)
    assert config.algo_class is PPO


def test_reads_give_the_defaults_that_the_command_line_uses(lope, tmp_path):
    arguments = ["--run=PPO", "--env=CartPole-v1", "--stop={training_iteration: 1}"]
    given = "--config={num_env_runners: 3, train_batch_size: 100}"
    used = lope.json("train", *arguments, given, "--out", tmp_path / "run")["trials"][0]["config"]
    config = PPOConfig().update_from_dict({"num_env_runners": 3, "train_batch_size": 100})
    for key, value in used.items():
        if key in ("model", "evaluation_config", "self_play"):
            assert {name: config[key][name] for name in value} == value
        else:
            assert config[key] == value, key
    assert config.training(model={"custom_model": object}).observation_filter == "NoFilter"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 0.9}, "nearest known one is config.gamma"),
        ({"gamma": 2}, "config.gamma is 2, but must be a number from 0 to 1"),
        ({"gamma": math.nan}, "config.gamma is"),
        ({"sgd_minibatch_size": 0}, "config.sgd_minibatch_size is 0"),
        ({"model": {"fcnet_hidens": [8]}}, "config.model.fcnet_hiddens"),
        ({"model": 3}, "config.model is 3"),
        ({"model": {"use_attention": True}}, "no attention models"),
        ({"model": {"no_final_linear": True}}, "end in a linear layer"),
        ({"env_to_module_connector": lambda env: None}, "no connectors"),
        ({"rl_module_spec": object()}, "no RLModules"),
        ({"policies": {"a", "b c"}}, "cannot name a policy"),
        ({"exploration_config": {"type": "Curiosity"}}, "only by sampling"),
        ({"input_": "data.json"}, "offline data"),
        ({"use_gae": False}, "always uses GAE"),
        ({"callbacks": 3}, "subclass of RLlibCallback"),
    ],
)
def test_a_mistake_is_refused_at_once_and_changes_nothing(settings, message):
    config = PPOConfig()
    with pytest.raises(ConfigError, match=message):
        config.training(lr=0.5, **settings)
    assert config.to_dict() == {}


def test_settings_with_no_meaning_are_accepted_and_reported_once(capfd):
    config = (
        PPOConfig()
        .environment("CartPole-v1", clip_actions=False, clip_rewards=None)
        .framework("torch")
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .env_runners(num_cpus_per_env_runner=2, exploration_config={"type": "StochasticSampling"})
        .training(use_gae=True, optimizer={}, model={"use_lstm": False, "post_fcnet_hiddens": []})
        .multi_agent(policies=None)
        .debugging(log_level="ERROR")
    )
    config.build().stop()
    said = capfd.readouterr().err
    for key in (
        "framework",
        "enable_rl_module_and_learner",
        "num_cpus_per_env_runner",
        "log_level",
    ):
        assert said.count(f"config.{key}") == 1


def test_settings_are_checked_together_only_when_all_are_there():
    config = PPOConfig().training(minibatch_size=5000)
    with pytest.raises(ConfigError, match="at most the batch's 2048 steps"):
        config.validate()
    config.training(train_batch_size=5000).validate()
    with pytest.raises(ConfigError, match="names no environment"):
        config.build()


def test_none_infinity_and_schedules_mean_what_they_do_in_rllib():
    schedule = [[0, 0.1], [10, 0.2]]
    assert PPOConfig().training(lr=0.3, lr_schedule=None).lr == 0.3
    assert PPOConfig().training(lr_schedule=schedule, lr=0.3).lr == schedule
    assert PPOConfig().training(grad_clip=None).grad_clip is None
    assert PPOConfig().training(grad_clip=math.inf).grad_clip is None
    assert PPOConfig().debugging(seed=4).debugging(seed=None).seed == 0


def test_search_spaces_pass_through_and_are_refused_by_an_algorithm():
    space = tune.loguniform(1e-4, 1e-2)
    config = PPOConfig().environment("CartPole-v1")
    config.training(lr=space, num_sgd_iter=tune.grid_search([1, 2]))
    assert config.to_dict()["lr"] is space
    assert config.to_dict()["num_epochs"] == tune.grid_search([1, 2])
    with pytest.raises(ConfigError, match="Tuner"):
        config.build()
    with pytest.raises(ConfigError, match="Tuner"):
        config.training(lr=0.1).build()


@pytest.mark.parametrize(
    "duplicate", [PPOConfig.copy, copy.deepcopy, lambda config: pickle.loads(pickle.dumps(config))]
)
def test_copies_share_nothing(duplicate):
    config = PPOConfig().training(model={"fcnet_hiddens": [8]})
    twin = duplicate(config)
    twin.model["fcnet_hiddens"].append(4)
    twin.env_config["size"] = 2
    twin.gamma = 0.5
    assert config.to_dict() == {"model": {"fcnet_hiddens": [8]}}
    assert (twin.model["fcnet_hiddens"], twin.env_config, twin.gamma) == ([8, 4], {"size": 2}, 0.5)


def test_a_section_that_was_read_earlier_stays_the_configs_own():
    config = PPOConfig()
    model = config.model
    config.training(gamma=0.5, model={"fcnet_activation": "relu"})
    model["fcnet_hiddens"] = [4]
    assert config.to_dict()["model"] == {"fcnet_activation": "relu", "fcnet_hiddens": [4]}


def test_the_2021_default_config_leaves_derived_defaults_free():
    config = DEFAULT_CONFIG.copy()
    config["num_workers"] = 4
    config["model"]["fcnet_hiddens"] = [8]
    assert (config["num_envs_per_worker"], config["gamma"]) == (4, 0.99)
    assert DEFAULT_CONFIG["model"]["fcnet_hiddens"] == [64, 64]


def test_a_built_algorithms_config_is_frozen_and_its_source_is_not():
    config = AlgorithmConfig(algo_class=PPO).environment("CartPole-v1")
    with config.build_algo() as algorithm:
        config.training(gamma=0.5)
        assert algorithm.config.gamma == 0.99
        with pytest.raises(AttributeError, match="frozen"):
            algorithm.config.gamma = 0.5
        with pytest.raises(AttributeError, match="frozen"):
            algorithm.config.training(gamma=0.5)
        assert algorithm.config.copy().training(gamma=0.6).gamma == 0.6


def test_init_sets_limits(monkeypatch):
    with pytest.raises(ConfigError, match="auto, local or HOST:PORT"):
        lope.init(address=6379)
    with pytest.raises(ConfigError, match="num_cpus"):
        lope.init(num_cpus=0)
    assert not lope.is_initialized()
    lope.init(num_cpus=3, num_gpus=0, ignore_reinit_error=True)
    assert lope.is_initialized() and _cluster.limits() == (3, 0)
    lope.shutdown()
    assert not lope.is_initialized() and _cluster.limits() == (None, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,3")
    assert lope.get_gpu_ids() == [1, 3]


def test_importing_lope_imports_nothing_heavy_and_modules_come_when_used():
    script = """
import sys, lope
assert not {"numpy", "gymnasium", "lope.tune"} & set(sys.modules)
lope.tune.Tuner, lope.Policy.load, lope.algorithms.ppo.PPO
assert not {"torch", "ray", "pandas", "optuna"} & set(sys.modules)
assert not hasattr(lope, "nothing")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_long_list_of_settings_with_no_meaning_names_each_once(capfd):
    keys = [
        f"torch_compile_{part}{detail}"
        for part in ("learner", "worker")
        for detail in ("", "_dynamo_mode", "_dynamo_backend")
    ] + [f"max_requests_in_flight_per_{part}" for part in ("learner", "env_runner")]
    keys += ["num_consecutive_env_runner_failures_tolerance", "env_runner_restore_timeout_s"]
    keys += ["evaluation_force_reset_envs_before_iteration", "log_level", "log_sys_usage"]
    PPO(dict.fromkeys(keys, 1), "CartPole-v1").stop()
    said = capfd.readouterr().err
    assert re.findall(r"config\.(\w+)", said) == keys
    assert said.count("no effect") == 2


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_has_its_own_settings(duplicate):
    config = PPOConfig().training(lr=0.5)
    assert (duplicate(config).training(lr=0.25).lr, config.lr) == (0.25, 0.5)
