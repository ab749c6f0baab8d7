"""PPO's updates, seen from outside, against the float64 computation of reference_ppo.py."""

import numpy as np
import probe
import pytest
from devices import DEVICES, on_every_device
from probe import CONFIG, amend, gaussian
from reference_ppo import BETAS, Update, part

TOLERANCE = 1e-4  # of a tensor's change in one update
MARGIN = 1e-5  # nearer to a corner of the loss, rounding may put a sample on either side


def model(hiddens, activation, shared=False, **more):
    layout = {"fcnet_hiddens": hiddens, "fcnet_activation": activation, "vf_share_layers": shared}
    return layout | more


KL = {"use_kl_loss": True, "kl_target": 0.002}
SCHEDULES = {
    "lr": [[50, 0.03], [200, 0.02], [1000, 0.005]],
    "clip_param": [[0, 0.15], [300, 0.05]],
    "entropy_coeff": [[200, 0.1], [600, 0]],
}
RAW = {"observation_filter": "NoFilter", "normalize_rewards": False}
WHOLE = {"batch_mode": "complete_episodes"}

CASES = {
    "categorical, linear": {"model": model([], "tanh"), "grad_clip": None, **RAW},
    "categorical, tanh": {"model": model([6, 5], "tanh"), "threads": 2, **KL, **SCHEDULES},
    "categorical, relu": {
        "model": model([7], "relu", shared=True),
        "env_config": {"choices": 2},
        "grad_clip": 0.2,
        "vf_clip_param": 1.0,
        "threads": 2,
    },
    "categorical, gelu": {
        "model": model([4, 3, 4], "gelu", shared=True),
        "env_config": {"choices": 5, "limit": 0},
        "adam_epsilon": 1e-3,
        **KL,
        **WHOLE,
    },
    "free std, linear": {
        "model": model([], "relu", shared=True),
        "env_config": gaussian(1, observations=1),
        "gamma": 1,
        "lambda": 1,
        "threads": 2,
        **KL,
        "kl_target": 1,
    },
    "free std, relu": {
        "model": model([5, 6], "relu"),
        "env_config": gaussian(2),
        "threads": 2,
        **SCHEDULES,
        **WHOLE,
    },
    "free std, no activation": {
        "model": model([3, 4, 2], "linear"),
        "env_config": gaussian(3),
        "lambda": 0,
        "entropy_coeff": 0,
        "vf_clip_param": 4.0,
        **RAW,
    },
    "state std, tanh": {
        "model": model([5, 4, 3], "tanh", shared=True, free_log_std=False),
        "env_config": gaussian(2),
        "vf_clip_param": 1.0,
        "threads": 2,
        **KL,
        **WHOLE,
    },
    "state std, gelu": {
        "model": model([5], "gelu", free_log_std=False),
        "env_config": gaussian(3),
        "num_envs_per_env_runner": 1,
        "minibatch_size": 32,
        "num_epochs": 2,
        "grad_clip": 2,
        **KL,
    },
}


def first_state(lope, folder, device, config, run="PPO"):
    """The state before any update: a run that cannot learn keeps the first weights."""
    state = probe.train(lope, folder, device, config | {"lr": 0}, 1, run).state(1)
    for name in part(state, "optimizer/"):
        state[f"optimizer/{name}"] *= 0
    return state | {"kl_coeff/value": config.get("kl_coeff")}


def errors(update):
    """How far lope is from a finished reference update, by name, in units of the tolerance."""
    found, size = {}, np.linalg.norm
    state = update.run.state(update.number)
    for name, expected in update.state.items():
        if name.startswith("model/"):
            allowed = TOLERANCE * size(expected - update.before[name])
        elif name.startswith("target/"):
            allowed = TOLERANCE * size(expected - update.before[name]) + 1e-12
        elif "_moment/" in name:
            allowed = TOLERANCE * size(expected)
        else:
            allowed = 5e-6 * size(expected)
        found[name] = size(state[name] - expected) / allowed

    reported = update.run.rows[update.number - 1]["learners"]["default_policy"]
    assert reported.keys() == update.statistics.keys()
    for name, expected in update.statistics.items():
        is_setting = name.startswith(("curr_", "default_"))
        allowed = 1e-6 * expected + 1e-12 if is_setting else 2e-5 * abs(expected) + 2e-6
        found[name] = abs(reported[name] - expected) / allowed
    return found


def is_clear(update):
    return update.history["margin"].min() > MARGIN


def assert_within_tolerance(found):
    assert {name: error for name, error in found.items() if not error < 1} == {}


def assert_agrees(update):
    assert_within_tolerance(errors(update))


def assert_everything_mattered(updates):
    """The case would have shown a fault in each rule that it turns on."""
    config = updates[0].config
    ratios = np.concatenate([(u.history["ratio"].ravel() - 1) / u.clip for u in updates])
    gains = np.concatenate([u.standard_advantages(u.minibatches()).ravel() for u in updates])
    for side in [ratios > 1, ratios < -1]:
        assert min((side & (gains > 0)).sum(), (side & (gains < 0)).sum()) >= 3

    steps = np.concatenate([update.steps for update in updates])
    assert len(set(zip(steps["terminated"], steps["truncated"], strict=True))) == 4
    if config["env_config"]["limit"]:
        assert set(steps["terminated"][probe.at_time_limit(steps, config["env_config"])]) == {0, 1}
    if config["grad_clip"]:
        assert any((u.history["norm"] > config["grad_clip"]).any() for u in updates)
    if cap := config["vf_clip_param"]:
        assert all(0.05 < (u.history["vf_loss_unclipped"] > cap).mean() < 0.95 for u in updates)


@on_every_device
@pytest.mark.parametrize("case", CASES)
def test_updates_agree_with_the_reference(lope, tmp_path, case, device):
    config = amend(CONFIG, CASES[case])
    run = probe.train(lope, tmp_path / "a", device, config, 4)
    states = [first_state(lope, tmp_path / "b", device, config), *map(run.state, [1, 2, 3])]
    updates = [Update(run, number + 1, state).learn() for number, state in enumerate(states)]

    steps = [len(update.earlier + update.samples) for update in updates]
    assert [row["num_env_steps_sampled_lifetime"] for row in run.rows] == steps
    assert sum(map(len, run.logs)) == steps[-1]
    clear = [update for update in updates if is_clear(update)]
    assert len(clear) >= 2
    for update in clear:
        assert_agrees(update)
    assert_everything_mattered(clear)


@on_every_device
def test_outliers_are_clipped_at_ten_deviations(lope, tmp_path, device):
    config = amend(CONFIG, {"env_config": {"spike": 56, "limit": 0}})
    run = probe.train(lope, tmp_path / "a", device, config, 3)
    update = Update(run, 3, run.state(2)).learn()
    assert (update.x.max(), update.rewards().min()) == (10, -10)
    assert_agrees(update)


@on_every_device
def test_the_kl_coefficient_adapts_outside_half_to_twice_the_target(lope, tmp_path, device):
    def first_update(name, target):
        run = probe.train(lope, tmp_path / name, device, CONFIG | KL | {"kl_target": target}, 1)
        return run.rows[0]["learners"]["default_policy"]["mean_kl_loss"], run.state(1)

    kl, _ = first_update("a", 1)
    for multiple, factor in [(0.49, 0.5), (0.51, 1), (1.98, 1), (2.02, 1.5)]:
        _, state = first_update(str(multiple), kl / multiple)
        assert state["kl_coeff/value"] == pytest.approx(CONFIG["kl_coeff"] * factor)


def test_the_total_loss_has_the_kl_coefficient_that_was_used(lope, tmp_path):
    run = probe.train(lope, tmp_path / "a", DEVICES[0], amend(CONFIG, KL), 2)
    update = Update(run, 2, run.state(1)).learn()
    assert update.statistics["curr_kl_coeff"] != update.kl_coeff
    reported = run.rows[1]["learners"]["default_policy"]["total_loss"]
    assert reported == pytest.approx(update.statistics["total_loss"], rel=2e-5)


@on_every_device
@pytest.mark.parametrize("stretch", [True, False])
def test_actions_are_bounded_for_the_environment_but_not_for_learning(
    lope, tmp_path, stretch, device
):
    free = amend(CONFIG, {"env_config": gaussian(5), "model": {"log_std_init": 0.5}})
    config = amend(free, {"env_config": {"bounded": 1}, "normalize_actions": stretch})
    run = probe.train(lope, tmp_path / "a", device, config, 1)
    twin = probe.train(lope, tmp_path / "b", device, free, 1)

    seen, raw = (np.concatenate(each.logs)["action"] for each in [run, twin])
    np.testing.assert_allclose(seen, probe.bounded(raw, config), rtol=0, atol=5e-7)
    assert (seen == probe.LOW).any(0).tolist() == [True, True, False, True, False]
    assert (seen == probe.HIGH).any(0).tolist() == [True, True, True, False, False]
    assert ((seen > probe.LOW) & (seen < probe.HIGH)).any(0).all()

    for log, unbounded in zip(run.logs, twin.logs, strict=True):
        log.action = unbounded.action
    assert_agrees(Update(run, 1, first_state(lope, tmp_path / "c", device, config)).learn())


# Each replaces one rule of the reference by a plausible mistake.
MISTAKES = {
    "no bootstrap at a time limit": {
        "has_future": lambda u: (
            Update.has_future(u) & ~probe.at_time_limit(u.steps, u.config["env_config"])
        )
    },
    "no bootstrap at the plugin's truncation": {
        "has_future": lambda u: Update.has_future(u) & (u.steps["truncated"] == 0)
    },
    "no bootstrap at the batch's end": {
        "has_future": lambda u: (
            Update.has_future(u)
            & np.array([(copy, step + 1) in u.samples for copy, step in u.samples])
        )
    },
    "bootstrap at a true ending": {"has_future": lambda u: True},
    "truncation wins over termination": {
        "has_future": lambda u: Update.has_future(u) | (u.steps["truncated"] > 0)
    },
    "advantages pass a truncation": {"ends_sum": lambda u: u.steps["terminated"] > 0},
    "the filter moves before learning": {"filter_samples": lambda u: u.earlier + u.samples},
    "rewards are not scaled": {"rewards": lambda u: u.steps["reward"]},
    "advantages by the sample deviation": {
        "standard_advantages": lambda u, rows: (
            (u.advantages[rows] - u.advantages.mean()) / u.advantages.std(ddof=1)
        )
    },
    "no clipping": {"surrogate": lambda u, ratio, gain: ratio * gain},
    "clipping without the minimum": {
        "surrogate": lambda u, ratio, gain: np.clip(ratio, 1 - u.clip, 1 + u.clip) * gain
    },
    "the divergence is reversed": {"divergence": lambda u, old, new: new.kl(old)},
    "no cap on the value error": {"value_cap": lambda u: np.inf},
    "no gradient clipping": {"gradient_scale": lambda u, norm: 1},
    "Adam's clock is one step late": {
        "adam_change": lambda u, first, second, time: Update.adam_change(u, first, second, time - 1)
    },
    "schedules are one batch early": {"schedule_time": lambda u: len(u.earlier + u.samples)},
    "the last minibatch is dropped": {"minibatches": lambda u: Update.minibatches(u)[:-1]},
}


def test_the_comparison_finds_each_mistake_in_the_weights(lope, tmp_path):
    config = amend(CONFIG, {"env_config": gaussian(2), "vf_clip_param": 1.0, **KL, **SCHEDULES})
    run = probe.train(lope, tmp_path / "a", DEVICES[0], config, 2)
    before = run.state(1)
    assert_agrees(Update(run, 2, before).learn())
    for mistake, methods in MISTAKES.items():
        assert methods.keys() < vars(Update).keys()
        mistaken = type("Mistaken", (Update,), methods)(run, 2, before).learn()
        assert max(part(errors(mistaken), "model/").values()) > 10, mistake


def one_step(size, **changes):
    """An update of one gradient step on the whole batch, with no gradient clipping."""
    step = {"train_batch_size": size, "minibatch_size": size, "num_epochs": 1, "grad_clip": None}
    return amend(CONFIG, changes | step | {"batch_mode": "truncate_episodes"})


# Widths and batches that fill several of the kernels' tiles and blocks, with remainders.
WIDE = {
    "100x50 tanh": one_step(
        333, model=model([100, 50], "tanh"), num_envs_per_env_runner=37, threads=2
    ),
    "128x65 tanh, 4 threads": one_step(
        300,
        model=model([128, 65], "tanh", free_log_std=False),
        env_config=gaussian(5, observations=17),
        threads=4,
    ),
    "64x64 relu": one_step(
        150, model=model([64, 64], "relu", shared=True), env_config={"choices": 18}, threads=3
    ),
    "33x17x70 gelu": one_step(
        135, model=model([33, 17, 70], "gelu", shared=True), env_config=gaussian(3, observations=40)
    ),
    "linear": one_step(600, model=model([], "tanh"), env_config={"observations": 35}, threads=2),
}
GRADIENT_CASES = {name: one_step(115, **changes) for name, changes in CASES.items()} | WIDE


@on_every_device
@pytest.mark.parametrize("case", GRADIENT_CASES)
def test_each_tensors_gradient_agrees_with_finite_differences(lope, tmp_path, case, device):
    run = probe.train(lope, tmp_path / "a", device, GRADIENT_CASES[case], 4)
    for number in [4, 3, 2]:
        update = Update(run, number, run.state(number - 1))
        weights, (rows,) = part(update.before, "model/"), update.minibatches()
        if update.assess(weights, rows)["margin"].min() > MARGIN:
            break
    after, random, found = run.state(number), np.random.default_rng(0), {}
    for name, tensor in weights.items():
        moment = f"optimizer/first_moment/{name}"
        gradient = (after[moment] - BETAS[0] * update.before[moment]) / (1 - BETAS[0])
        # Every element of a small tensor; of a large one, mixtures in which every element counts.
        if case in WIDE:
            directions = random.normal(size=(6, tensor.size)) / np.sqrt(tensor.size)
        else:
            directions = np.eye(tensor.size)
        expected = update.slopes(weights, rows, name, directions.reshape(-1, *tensor.shape))
        difference = directions @ gradient.ravel() - expected
        found[name] = np.linalg.norm(difference) / (3e-5 * np.linalg.norm(expected) + 3e-7)
        assert np.linalg.norm(expected) > 1e-4, name
    assert_within_tolerance(found)
