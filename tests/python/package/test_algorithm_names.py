"""RLlib's names for the algorithms and their settings, old and new."""

import importlib

import pytest
from support_table import tiny

from lope import tune
from lope.agents import a3c, dqn
from lope.algorithms import DQN, IMPALA, DQNConfig, SACConfig
from lope.algorithms._settings import fill_in
from lope.algorithms.impala import Impala, ImpalaConfig
from lope.errors import ConfigError


def test_the_builders_take_rllibs_keywords():
    config = (
        DQNConfig()
        .training(n_step=(1, 3), hiddens=[7], epsilon=[(0, 1.0), (50, 0.1)], noisy=False)
        .training(replay_buffer_config={"type": "MultiAgentPrioritizedReplayBuffer", "alpha": 0.5})
        .training(buffer_size=99, num_atoms=1)
    )
    config.validate()
    assert config.model["post_fcnet_hiddens"] == [7]
    assert config.replay_buffer_config["capacity"] == 99
    assert config.replay_buffer_config["alpha"] == 0.5
    assert ImpalaConfig().algo_class is Impala is IMPALA


def test_a_key_of_an_older_section_reaches_its_option():
    config = SACConfig().training(
        lr=None,
        optimization_config={"actor_learning_rate": 0.25},
        replay_buffer_config={"learning_starts": 7},
    )
    filled = fill_in("SAC", config.to_dict())
    assert (filled["actor_lr"], filled["num_steps_sampled_before_learning_starts"]) == (0.25, 7)


def test_a_key_of_another_algorithm_is_refused_by_its_builder():
    with pytest.raises(ConfigError, match=r"SAC has no option config\.dueling; it is for DQN"):
        SACConfig().training(dueling=True)
    assert not hasattr(SACConfig(), "clip_param")


@pytest.mark.parametrize(
    ("module", "runs"),
    [
        ("a3c", "A3C A2C"),
        ("ppo", "PPO APPO"),
        ("ddpg", "DDPG TD3"),
        ("impala", "Impala"),
        ("dqn", "DQN"),
        ("sac", "SAC"),
    ],
)
def test_each_module_of_2021_has_its_trainers(module, runs):
    agents = importlib.import_module(f"lope.agents.{module}")
    assert agents.DEFAULT_CONFIG.run == runs.split()[0].upper()
    for run in runs.split():
        assert getattr(agents, f"{run}Trainer").run_name == run.upper()


def test_scripts_of_2021_train():
    config = dqn.DEFAULT_CONFIG.copy()
    config.update(tiny("DQN"))
    config["exploration_config"]["final_epsilon"] = 0.25
    config["exploration_config"]["epsilon_timesteps"] = 16
    with dqn.DQNTrainer(config, "CartPole-v1") as trainer:
        assert (
            trainer.train()["info"]["learner"]["default_policy"]["learner_stats"]["epsilon"] == 0.25
        )
    config = a3c.DEFAULT_CONFIG.copy()
    config.update(tiny("A3C"), num_workers=2, num_gpus=0, sample_async=True)
    for kind in (a3c.A3CTrainer, a3c.A2CTrainer):
        with kind(config, "CartPole-v1") as trainer:
            assert trainer.train()["timesteps_total"] >= 32
            assert trainer.compute_action([0, 0, 0, 0]) in (0, 1)


def test_tune_runs_an_algorithm_by_name(tmp_path):
    analysis = tune.run(
        "DQN",
        config=tiny("DQN", rollout_fragment_length="auto")
        | {"env": "CartPole-v1", "n_step": tune.grid_search([1, 3])},
        stop={"training_iteration": 1},
        max_concurrent_trials=1,
        storage_path=tmp_path,
    )
    assert [trial.config["n_step"] for trial in analysis.trials] == [1, 3]
    with DQN.from_checkpoint(analysis.trials[1].checkpoint) as algorithm:
        assert (algorithm.iteration, algorithm.config.n_step) == (1, 3)
        assert algorithm.config.rollout_fragment_length == "auto"
