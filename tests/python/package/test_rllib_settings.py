"""RLlib's defaults and older keys, from Python."""

import pickle

import gymnasium
import numpy as np
import pytest

from lope import tune
from lope.algorithms import A2CConfig, Algorithm, DDPGConfig, DQNConfig, PPOConfig
from lope.env.multi_agent_env import make_multi_agent
from lope.errors import ConfigError
from lope.tune.schedulers import PopulationBasedTraining

SMALL = {
    "num_env_runners": 0,
    "num_envs_per_env_runner": 2,
    "train_batch_size": 64,
    "num_epochs": 1,
    "min_sample_timesteps_per_iteration": 0,
    "model": {"fcnet_hiddens": [4]},
}


class Endless:
    """It has no time limit, and is no gymnasium.Env."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, False, {}


def test_reading_a_default_gives_rllibs():
    config = PPOConfig().training(model={"use_lstm": True})
    assert (config.num_epochs, config.model["fcnet_hiddens"]) == (5, [64, 64])
    config.training(defaults="rllib", rollout_fragment_length=10)
    for twin in (config, config.copy(), pickle.loads(pickle.dumps(config))):
        assert (twin.defaults, twin.lr, twin.train_batch_size) == ("rllib", 5e-5, 4000)
        assert (twin.model["fcnet_hiddens"], twin.evaluation_config["explore"]) == ([256] * 2, True)
        assert (twin.env, twin.seed) == (None, 0)
    assert config.training(defaults=None).model["fcnet_hiddens"] == [64, 64]
    assert DQNConfig().training(defaults="rllib").buffer_size == 50_000


def test_an_algorithm_and_its_checkpoint_have_them(tmp_path, capfd):
    config = PPOConfig.from_dict(SMALL | {"defaults": "rllib"}).environment("CartPole-v1")
    with config.build_algo() as algorithm:
        learned = algorithm.train()["learners"]["default_policy"]
        assert learned["default_optimizer_learning_rate"] == pytest.approx(5e-5)
        assert capfd.readouterr().err.count("RLlib's defaults") == 1
        with Algorithm.from_checkpoint(algorithm.save_to_path(tmp_path)) as restored:
            assert (restored.config.defaults, restored.config.clip_param) == ("rllib", 0.3)
            algorithm.train()
            restored.train()
            np.testing.assert_equal(restored.get_weights(), algorithm.get_weights())


def test_a_restored_config_keeps_an_auto_that_only_lope_has_by_default(tmp_path):
    config = A2CConfig().training(defaults="rllib", rollout_fragment_length="auto")
    with config.training(model=SMALL["model"]).build_algo("CartPole-v1") as algorithm:
        algorithm.save(tmp_path)
    with Algorithm.from_checkpoint(tmp_path) as restored:
        assert restored.config.rollout_fragment_length == "auto"


def test_trials_have_them(tmp_path):
    explored = []

    def explore(config):
        explored.append(config["defaults"])
        return config

    config = SMALL | {"defaults": "rllib", "env": "CartPole-v1", "seed": 1}
    running = tune.RunConfig(storage_path=tmp_path, stop={"training_iteration": 3}, verbose=0)
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=1,
        hyperparam_mutations={"lr": [1e-3, 1e-2]},
        custom_explore_fn=explore,
        synch=True,  # or one trial may end before the other has a score
    )
    tuning = tune.TuneConfig(num_samples=2, scheduler=scheduler)
    results = tune.Tuner("PPO", param_space=config, tune_config=tuning, run_config=running).fit()
    assert {(each.config["defaults"], each.config["clip_param"]) for each in results} == {
        ("rllib", 0.3)
    }
    assert set(explored) == {"rllib"}


def test_keys_that_depend_on_the_environment_wait_for_it():
    config = DDPGConfig().training(no_done_at_end=True).environment("Pendulum-v1")
    config.validate()
    with pytest.raises(ConfigError, match="follows a termination"):
        config.environment("MountainCarContinuous-v0").validate()


@pytest.mark.parametrize(
    ("env", "horizon"),
    [
        (Endless, 7),
        ("gymnasium:MountainCar-v0", 230),  # above its own limit
        (lambda config: gymnasium.make_vec("MountainCar-v0", 2), 5),
        (make_multi_agent("MountainCar-v0"), 6),
    ],
)
def test_a_horizon_limits_a_python_environment(env, horizon):
    config = PPOConfig.from_dict(SMALL).environment(env, horizon=horizon)
    with config.training(train_batch_size=512, evaluation_duration=2).build_algo() as algorithm:
        assert algorithm.train()["env_runners"]["episode_len_mean"] == horizon
        assert algorithm.evaluate()["env_runners"]["episode_len_mean"] == horizon


def test_a_vector_environment_that_steps_its_own_copies_takes_no_horizon():
    config = PPOConfig.from_dict(SMALL).environment(horizon=5)
    with pytest.raises(ConfigError, match="horizon needs single environments"):
        config.build_algo(lambda _: gymnasium.make_vec("CartPole-v1", 2))


def test_an_environment_that_gymnasium_has_given_up_names_its_successor(python_lope):
    args = ["train", "--run", "TD3", "--env", "HalfCheetah-v2"]
    for more, status in (([], 1), (["--dry-run"], 0)):
        said = python_lope(*args, *more, status=status).stderr
        assert "Its successor is HalfCheetah-v5" in said
        assert "Traceback" not in said
