"""The actions that lope takes and the episodes that it reports, against the plugin's log."""

import numpy as np
import probe
import pytest
import runs
from devices import DEVICES, on_every_device
from probe import CONFIG, amend, gaussian
from reference_ppo import Categorical, erf, policy_of
from scipy.stats import ttest_1samp

POLICIES = {
    "categorical": {"env_config": {"choices": 4}, "model": {"fcnet_hiddens": [70, 20]}},
    "free std": {
        "env_config": gaussian(3),
        "model": {"fcnet_hiddens": [9], "fcnet_activation": "relu", "vf_share_layers": True},
        "observation_filter": "NoFilter",
    },
    "state std": {
        "env_config": gaussian(2, observations=19),
        "model": {"fcnet_hiddens": [8, 8], "fcnet_activation": "gelu", "free_log_std": False},
    },
}
BOUNDED = {"env_config": gaussian(5, bounded=1), "lr": 0.1}
EVALUATED = POLICIES | {"stretched": BOUNDED, "clipped": BOUNDED | {"normalize_actions": False}}


def quantiles(policy, actions, seed=0):
    """Where each action lies in its distribution: uniform if it was drawn from there."""
    if not isinstance(policy, Categorical):
        return (1 + erf((actions - policy.mean) / np.sqrt(2 * policy.variance))) / 2
    choices = np.arange(policy.p.shape[-1])
    within = np.random.default_rng(seed).random(actions.shape)
    return (policy.p * ((choices < actions) + within * (choices == actions))).sum(-1, keepdims=True)


def assert_uniform(values):
    """Kolmogorov's test, at a level of about one in a million."""
    expected = (np.arange(values.size) + 0.5) / values.size
    assert abs(np.sort(values, None) - expected).max() < 2.7 / np.sqrt(values.size)


def assert_unrelated(first, second):
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 5 / np.sqrt(first.size)


@on_every_device
@pytest.mark.parametrize("kind", POLICIES)
def test_training_draws_independent_actions_from_the_policy(lope, tmp_path, kind, device):
    copies, steps = 37, 200
    sizes = {"num_envs_per_env_runner": copies, "train_batch_size": copies * steps}
    config = amend(CONFIG, POLICIES[kind] | sizes | {"minibatch_size": 500, "clip_param": 0.5})
    run = probe.train(lope, tmp_path / "a", device, config | {"threads": 2}, 3)

    drawn = []
    for update in [2, 3]:
        batch = np.stack([log[(update - 1) * steps : update * steps] for log in run.logs]).ravel()
        policy = policy_of(config, run.state(update - 1), batch["observation"])
        drawn.append(quantiles(policy, batch["action"], update).reshape(copies, steps, -1))
    drawn = np.array(drawn)  # by update, copy, step and dimension
    for dimension in np.moveaxis(drawn, -1, 0):
        assert_uniform(dimension)
    for axis in range(drawn.ndim):
        along = np.moveaxis(drawn, axis, 0)
        for gap in {1, 16} & set(range(len(along))):
            assert_unrelated(along[gap:], along[:-gap])
    with pytest.raises(AssertionError):
        older = policy_of(config, run.state(1), batch["observation"])
        for dimension in quantiles(older, batch["action"]).T:
            assert_uniform(dimension)


def metrics(episodes):
    returns, lengths = np.transpose([episode[-2:] for episode in episodes])
    return {
        "episode_return_mean": returns.mean(),
        "episode_return_min": returns.min(),
        "episode_return_max": returns.max(),
        "episode_len_mean": lengths.mean(),
    }


@on_every_device
@pytest.mark.parametrize(
    ("window", "updates", "batch_mode"),
    [
        (7, 1, "truncate_episodes"),
        (60, 1, "truncate_episodes"),
        (50, 3, "truncate_episodes"),
        (1000, 2, "truncate_episodes"),
        (45, 1, "complete_episodes"),
    ],
)
def test_episode_metrics_cover_the_latest_episodes(
    lope, tmp_path, window, updates, batch_mode, device
):
    config = CONFIG | {
        "metrics_num_episodes_for_smoothing": window,
        "min_sample_timesteps_per_iteration": (updates - 1) * CONFIG["train_batch_size"] + 1,
        "batch_mode": batch_mode,
        "threads": 2,
    }
    run = probe.train(lope, tmp_path / "a", device, config, 4)
    ending_at = {
        (copy, last): (total, length)
        for copy, log in enumerate(run.logs)
        for last, total, length in probe.episodes(log, config["env_config"])
    }
    for iteration, row in enumerate(run.rows, 1):
        samples = [sample for done in range(iteration * updates) for sample in run.batch(done + 1)]
        episodes = [ending_at[sample] for sample in samples if sample in ending_at]
        latest = episodes[-window:]
        expected = metrics(latest) | {"num_episodes_lifetime": len(episodes)}
        assert row["env_runners"] == pytest.approx(expected, abs=2e-6)
        assert row["num_env_steps_sampled_lifetime"] == len(samples)

        state = run.state(iteration)
        stored = np.column_stack([state["episodes/returns"], state["episodes/lengths"]])
        np.testing.assert_allclose(stored[-len(latest) :], latest, rtol=0, atol=2e-6)
        assert not stored[: -len(latest)].any()
    assert len(episodes) == len(ending_at)


def assert_likeliest(config, state, steps):
    policy = policy_of(config, state, steps["observation"])
    if isinstance(policy, Categorical):
        assert (policy.log_prob(steps["action"]) > policy.log_p.max(-1) - 1e-5).all()
        assert len(np.unique(steps["action"])) > 1
    else:
        has_bounds = config["env_config"].get("bounded")
        expected = probe.bounded(policy.mean, config) if has_bounds else policy.mean
        np.testing.assert_allclose(steps["action"], expected, rtol=0, atol=1e-5)
        assert np.ptp(expected, axis=0).max() > 0.1


def whole_episodes(logs, config):
    episodes = [episode for log in logs for episode in probe.episodes(log, config["env_config"])]
    assert sum(length for _, _, length in episodes) == sum(map(len, logs))
    return episodes


def evaluate(lope, run, device, *flags):
    """Evaluates a lone copy of the last checkpoint's file. Gives the report and the logs."""
    alone = lope.cwd / "state.safetensors"
    alone.write_bytes((run.checkpoint(len(run.rows)) / alone.name).read_bytes())
    flags = ["--trust", "--device", device.name, *flags]
    report = lope.json("evaluate", alone, *flags, env=device.environment)
    return report, probe.read_logs(lope.cwd, run.config["env_config"])


@on_every_device
@pytest.mark.parametrize("kind", EVALUATED)
def test_evaluate_acts_from_the_checkpoint_alone(lope, tmp_path, kind, device):
    config = amend(CONFIG, EVALUATED[kind])
    run = probe.train(lope, tmp_path / "a", device, config, 3)
    report, logs = evaluate(lope, run, device, "--episodes", 23)
    assert_likeliest(config, run.state(3), np.concatenate(logs))

    episodes = whole_episodes(logs, config)
    assert len({total for _, total, _ in episodes}) == report.pop("episodes") == 23
    assert report.pop("device").startswith(device.name)
    returns = [total for _, total, _ in episodes]
    interval = report.pop("episode_return_ci95_low"), report.pop("episode_return_ci95_high")
    assert interval == pytest.approx(ttest_1samp(returns, 0).confidence_interval(), abs=1e-5)
    deviation = np.std(returns)
    assert report == pytest.approx(metrics(episodes) | {"episode_return_std": deviation}, abs=1e-5)


@pytest.mark.parametrize("kind", POLICIES)
def test_evaluate_samples_when_it_explores(lope, tmp_path, kind):
    config = amend(CONFIG, POLICIES[kind])
    run = probe.train(lope, tmp_path / "a", DEVICES[0], config, 3)
    _, logs = evaluate(lope, run, DEVICES[0], "--episodes", 1000, "--explore")
    steps = np.concatenate(logs)
    assert_uniform(
        quantiles(policy_of(config, run.state(3), steps["observation"]), steps["action"])
    )


@on_every_device
@pytest.mark.parametrize("explore", [False, True])
def test_periodic_evaluation_uses_the_new_policy_and_disturbs_nothing(
    lope, tmp_path, explore, device
):
    plain = amend(CONFIG, POLICIES["state std"])
    evaluation = {"evaluation_interval": 2, "evaluation_duration": 12}
    config = plain | evaluation | {"evaluation_config": {"explore": explore}}
    run = probe.train(lope, tmp_path / "a", device, config, 3)
    undisturbed = probe.train(lope, tmp_path / "b", device, plain, 3)
    assert runs.bits(run.checkpoint(3)) == runs.bits(undisturbed.checkpoint(3))

    logs = run.logs[config["num_envs_per_env_runner"] :]
    if explore:
        with pytest.raises(AssertionError):
            assert_likeliest(config, run.state(2), np.concatenate(logs))
    else:
        assert_likeliest(config, run.state(2), np.concatenate(logs))
    expected = metrics(whole_episodes(logs, config)) | {"num_episodes": 12}
    assert ["evaluation" in row for row in run.rows] == [False, True, False]
    assert run.rows[1]["evaluation"]["env_runners"] == pytest.approx(expected, abs=1e-5)


def test_first_weights_are_orthogonal(lope, tmp_path):
    model = {"fcnet_hiddens": [20, 12], "free_log_std": False}
    config = amend(CONFIG, {"env_config": gaussian(2), "model": model, "lr": 0})
    state = probe.train(lope, tmp_path / "a", DEVICES[0], config, 1).state(1)
    hidden = dict.fromkeys(["policy.0", "policy.1", "value.0", "value.1"], 2**0.5)
    for layer, gain in (hidden | {"policy_head": 0.01, "value_head": 1}).items():
        singular_values = np.linalg.svd(state[f"model/{layer}.weight"], compute_uv=False)
        np.testing.assert_allclose(singular_values, gain, rtol=1e-5)
        bias = [0, 0, -0.3, -0.3] if layer == "policy_head" else 0
        np.testing.assert_allclose(state[f"model/{layer}.bias"], bias, rtol=1e-7)
    assert not np.allclose(state["model/policy.0.weight"], state["model/value.0.weight"])
