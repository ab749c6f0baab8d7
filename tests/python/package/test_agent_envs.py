"""RLlib's dictionary style of environment, and the settings and calls for several policies."""

import json

import numpy as np
import pytest
from agent_envs import BY_KIND, SEEN, Market, Stream
from env_training import algorithm, trained
from gymnasium import spaces
from sample_envs import SMALL

from lope import Policy, tune
from lope.algorithms.ppo import PPO, PPOConfig
from lope.callbacks import RLlibCallback
from lope.env.multi_agent_env import make_multi_agent
from lope.errors import ConfigError, DivergedError, EnvError
from lope.policy.policy import PolicySpec

PARITY = {"policy_mapping_fn": {"even_*": "even", "odd_*": "odd"}, "policies": ["even", "odd"]}
ANY = np.zeros(3, np.float32)


def by_kind(agent_id, episode, **_):
    return "cy" if agent_id == "cy" else "pair"


def test_a_runner_and_a_function_give_the_state_of_patterns_in_one_process():
    local = BY_KIND | {"num_envs_per_env_runner": 1, "batch_mode": "complete_episodes"}
    apart = local | {
        "num_env_runners": 1,
        "policy_mapping_fn": lambda a: "cy" if a == "cy" else "pair",
    }
    assert trained(Market, {"turns": True}, **apart) == trained(Market, {"turns": True}, **local)


@pytest.mark.parametrize(
    "settings",
    [
        {"policy_mapping_fn": lambda agent_id: by_kind(agent_id, None)},
        {"policy_mapping_fn": lambda agent_id, episode, worker, **_: by_kind(agent_id, episode)},
        {"policy_mapping_fn": lambda agent_id, *a, **k: by_kind(agent_id, *a)},
        {"policy_mapping_fn": lambda agent_id, other="pair": "cy" if agent_id == "cy" else other},
        {"policy_mapping_fn": f"{__name__}:by_kind"},
        {"policies": {"pair": PolicySpec(), "cy": PolicySpec(config={"sgd_minibatch_size": 32})}},
        {"policies": {"pair": (None, SEEN, spaces.Discrete(4), {}), "cy": (None, None, None, {})}},
    ],
)
def test_rllibs_spellings_mean_the_same(settings):
    assert trained(Market, multiagent=BY_KIND | settings) == trained(Market, **BY_KIND)


def test_a_function_chooses_once_for_each_agent_of_each_episode():
    calls = []

    def alternate(agent_id, episode):
        calls.append((episode.id_, agent_id))
        return "cy" if agent_id == "cy" else ("heads", "tails")[episode.episode_id % 2]

    policies = {"cy": PolicySpec(), "heads": PolicySpec()}
    policies["tails"] = PolicySpec(observation_space=SEEN, action_space=spaces.Discrete(4))
    with algorithm(Market, policies=policies, policy_mapping_fn=alternate) as made:
        result = made.train()
    assert len(set(calls)) == len(calls) > 3 * result["env_runners"]["num_episodes_lifetime"] > 20
    assert all(np.isfinite(result["policy_reward_mean"][name]) for name in policies)


def test_returns_by_policy_are_those_that_callbacks_add_up():
    class Tally(RLlibCallback):
        def on_episode_end(self, *, episode, metrics_logger, **_):
            rewards = episode.get_rewards()
            assert episode.get_return() == sum(map(sum, rewards.values()))
            assert episode.agent_rewards["cy", "cy"] == sum(rewards["cy"])
            assert episode.last_action_for("cy") == episode.get_actions(agent_ids="cy")["cy"][-1]
            assert episode.is_truncated
            for name in BY_KIND["policies"]:
                own = [
                    sum(at) for agent, at in rewards.items() if episode.module_for(agent) == name
                ]
                metrics_logger.log_value(("tally", name), sum(own), window=100)

    with algorithm(Market, {"turns": True}, callbacks=Tally, **BY_KIND) as made:
        result = made.train()
    sampling = result["env_runners"]
    assert sampling["tally"] == pytest.approx(sampling["module_episode_returns_mean"])
    assert result["policy_reward_mean"] == sampling["module_episode_returns_mean"]
    assert sampling["episode_return_mean"] == pytest.approx(sum(sampling["tally"].values()))


def test_agents_with_ever_new_ids_learn_in_a_few_seats():
    settings = {"max_agents": 3, "lr": 0.02, "gamma": 0.0, "train_batch_size": 256}
    with algorithm(Stream, {"length": 1100}, **PARITY, **settings) as made:
        for _ in range(6):
            made.train()
        for name in PARITY["policies"]:
            assert made.get_policy(name).act(np.float32([[-1], [1]])).tolist() == [0, 1]
        assert made.evaluate(1)["env_runners"]["episode_return_mean"] == 3 * 1100 - 3


def test_each_policy_has_its_own_settings_weights_and_life_after_training(tmp_path):
    wide = PolicySpec(config=PPOConfig.overrides(model_config={"fcnet_hiddens": [5, 7]}))
    config = PPOConfig.from_dict(SMALL).environment(Market)
    config.multi_agent(
        policies_to_train=lambda name, batch: name == "cy",
        policies={"pair": PolicySpec(), "cy": wide},
        policy_mapping_fn=by_kind,
    )
    with config.build() as made:
        before = made.get_weights()
        assert list(made.train()["learners"]) == ["cy"]
        after = made.get_weights()
        np.testing.assert_equal(after["pair"], before["pair"])
        assert any((after["cy"][name] != at).any() for name, at in before["cy"].items())
        assert (7, 5) in [array.shape for array in after["cy"].values()]
        doubled = {name: 2 * array for name, array in after["pair"].items()}
        made.set_weights({"pair": doubled})
        np.testing.assert_equal(made.get_weights(), {"pair": doubled, "cy": after["cy"]})
        mask = {"action_mask": [0, 0, 1]}
        assert made.compute_single_action(ANY[:2], policy_id="cy", info=mask) == 3
        saved = made.save(tmp_path)
        with pytest.raises(ConfigError, match="give a policy_id: the policies are pair, cy"):
            made.get_policy()
    alone = Policy.load(saved, "cy")
    np.testing.assert_equal(alone.get_weights(), after["cy"])
    assert alone.action_space == Market.action_spaces["cy"]
    with pytest.raises(ConfigError, match="no policy 'al': the policies are pair, cy"):
        Policy.load(saved, "al")


def test_a_centralised_critic_and_self_play_come_through_the_builders():
    config = PPOConfig.from_dict(SMALL).environment(make_multi_agent("CartPole-v1"))
    config.environment(env_config={"num_agents": 3}).training(centralized_critic=True)
    with config.multi_agent(policies={"all"}, self_play={"interval": 1}).build() as made:
        returns = [made.train() for _ in range(4)][-1]["policy_reward_mean"]
        assert returns["all"] >= 8 <= returns["past"]
        assert (8, 4 + 3 * 4) in [array.shape for array in made.get_weights()["all"].values()]


def test_a_lost_runners_episodes_are_not_counted(tmp_path, capsys):
    (fuse := tmp_path / "fuse").touch()
    with algorithm(Stream, {"fuse": str(fuse)}, num_env_runners=1, **PARITY) as made:
        sampling = made.train()["env_runners"]
    assert "starting it again" in capsys.readouterr().err
    assert (sampling["episode_len_mean"], sampling["num_episodes_lifetime"]) == (12, 4)


def test_a_copy_that_rested_while_its_runner_was_lost_starts_afresh(tmp_path):
    (fuse := tmp_path / "fuse").touch()

    def make(config):
        return Stream(length=(4, 12)[config.vector_index], fuse=str(fuse))

    settings = {"num_env_runners": 1, "num_envs_per_env_runner": 2, "train_batch_size": 2}
    with algorithm(make, batch_mode="complete_episodes", minibatch_size=2, **settings) as made:
        sampling = [made.train() for _ in range(2)][-1]["env_runners"]
    assert not fuse.exists()
    assert (sampling["episode_len_mean"], sampling["num_episodes_lifetime"]) == (8, 4)


def spoiled(spoil):
    class Spoiled(Market):
        def step(self, action_dict):
            outcome = super().step(action_dict)
            if self.time == 4:
                spoil(*outcome)
            return outcome

    return Spoiled


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda o, *_: o.update(bo=ANY), "agent 'bo': it has left, and is given an observation"),
        (lambda o, r, *_: r.update(bo=1), "agent 'bo': it has left, and is given a reward of 1"),
        (lambda o, *_: o.update(cy=ANY), r"agent 'cy': the observation has shape \(3,\)"),
        (lambda o, *_: o.update(di=ANY), "agent 'di': .* not among the possible_agents"),
        (lambda o, *_: o["al"].fill(np.nan), "agent al: element 0 of the observation.* is NaN"),
        (lambda o, r, *_: r.update(al=None), "agent 'al': the reward is None"),
        (lambda *all: all[4].pop("al"), "agent 'al': the info has no action_mask"),
        (lambda *all: all[4]["cy"]["action_mask"].fill(0), "agent cy: .* allows no action"),
    ],
)
def test_a_mistake_is_named_with_its_copy_and_agent(spoil, message):
    with (
        algorithm(spoiled(spoil), **BY_KIND) as made,
        pytest.raises((EnvError, DivergedError), match=f"copy 0, step 4 of its episode. {message}"),
    ):
        made.train()


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Market, {}, "al and cy share the policy default_policy"),
        (Stream, {"max_agents": 2}, "agent 'even_2': it joins 2 others"),
        (Stream, {"policy_mapping_fn": {"even_*": "p"}, "policies": ["p"]}, "odd_1 matches no"),
        (Stream, {"policy_mapping_fn": lambda agent: "p"}, "gave 'p' for the agent 'even_0'"),
        (Stream, {"policy_mapping_fn": lambda: "p"}, r"must take \(agent_id, episode"),
        (Stream, {"policies": {"p": PolicySpec(dict)}}, "has the class"),
    ],
)
def test_settings_that_do_not_fit_the_agents_are_refused(env, settings, message):
    with pytest.raises((ConfigError, EnvError), match=message), algorithm(env, **settings) as made:
        made.train()


def test_four_runners_train_under_the_tuner_on_a_gpu_and_go_on_on_the_cpu(tmp_path):
    config = PPOConfig.from_dict(SMALL).environment(Stream).resources(device="opencl")
    config.env_runners(num_env_runners=4, num_envs_per_env_runner=1).training(lr=0.02, gamma=0.0)
    config.multi_agent(policies={"even", "odd"}, policy_mapping_fn=lambda a: a.partition("_")[0])
    every_five = tune.CheckpointConfig(checkpoint_frequency=5)
    running = tune.RunConfig(
        storage_path=tmp_path, stop={"training_iteration": 10}, checkpoint_config=every_five
    )
    (result,) = tune.Tuner(PPO, param_space=config, run_config=running).fit()
    saved = sorted(tmp_path.rglob("checkpoint_*"))
    assert [path.name for path in saved] == ["checkpoint_000005", "checkpoint_000010"]
    assert result.metrics["device"].startswith("opencl")
    last = json.loads((saved[0].parent / "result.json").read_text().splitlines()[-1])
    again = {"env": Stream, "policy_mapping_fn": config.policy_mapping_fn, "device": "cpu"}
    with PPO.from_checkpoint(
        saved[1], **again, num_env_runners=0, num_envs_per_env_runner=4
    ) as made:
        assert made.evaluate(4)["env_runners"]["episode_return_mean"] == 3 * 12 - 3
        further = made.train()
    assert (further["training_iteration"], further["device"][:3]) == (11, "cpu")
    assert further["timesteps_total"] == last["num_env_steps_sampled_lifetime"] + 96
