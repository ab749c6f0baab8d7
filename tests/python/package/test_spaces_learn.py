"""Every kind of space learns a task of one step, in which each leaf matters."""

import gymnasium as gym
import numpy as np
import pytest
from env_training import algorithm, tensors_of
from gymnasium import spaces
from reference_ppo import Categorical, Gaussian, Network, Update, part

from lope.errors import ConfigError

on_both = pytest.mark.parametrize("device", ["cpu", "opencl"])
QUICK = {
    "num_envs_per_env_runner": 64,
    "train_batch_size": 256,
    "minibatch_size": 128,
    "num_epochs": 3,
    "lr": 0.005,
    "model": {"fcnet_hiddens": [32]},
}


def leaves(space):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.values() if isinstance(space, spaces.Dict) else space
        return [leaf for member in members for leaf in leaves(member)]
    return [space]


def nest(space, values):
    """Takes a value for each leaf from an iterator."""
    if isinstance(space, spaces.Dict):
        return {key: nest(member, values) for key, member in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(nest(member, values) for member in space)
    return next(values)


def unnest(value):
    if isinstance(value, dict | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [leaf for member in members for leaf in unnest(member)]
    return [value]


def ends(leaf):
    """Its lowest value and its highest."""
    if isinstance(leaf, spaces.Box):
        return leaf.low, leaf.high
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape, np.int8), np.ones(leaf.shape, np.int8)
    return leaf.start, leaf.start + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1


class Reading(gym.Env):
    """The last element of each leaf shows a bit, and the action must repeat them all."""

    def __init__(self, config):
        self.observation_space = OBSERVED[config["space"]]
        self.forms = []
        for leaf in leaves(self.observation_space):
            low, high = map(np.array, ends(leaf))
            marked = low.copy()
            marked.flat[-1] = high.flat[-1]
            self.forms.append((low, marked))
        self.action_space = spaces.MultiBinary(len(self.forms))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits = self.np_random.integers(2, size=len(self.forms))
        values = (forms[bit] for forms, bit in zip(self.forms, self.bits, strict=True))
        self.shown = nest(self.observation_space, values)
        return self.shown, {}

    def step(self, action):
        return self.shown, float((action == self.bits).sum()), True, False, {}


SIMPLE = {
    "scalar": spaces.Box(-1, 1, ()),
    "float64 matrix": spaces.Box(-5, 5, (2, 3), np.float64),
    "int16 of rank 4": spaces.Box(-300, 300, (2, 1, 2, 2), np.int16),
    "bool": spaces.Box(0, 1, (3,), bool),
    "bytes": spaces.Box(0, 255, (5,), np.uint8),
    "Discrete": spaces.Discrete(4, start=-2),
    "MultiDiscrete": spaces.MultiDiscrete([[2, 3], [4, 3]], start=[[0, 1], [-1, 5]]),
    "MultiBinary": spaces.MultiBinary([2, 2]),
}
ENCODED = {
    "byte image": spaces.Box(0, 255, (3, 3, 2), np.uint8),
    "grey image": spaces.Box(0, 255, (2, 3), np.uint8),
    "planes": spaces.Box(0, 1, (2, 3, 3)),
    "vocabulary": spaces.Discrete(2000),
}
OBSERVED = SIMPLE | ENCODED
OBSERVED["nested"] = spaces.Dict(
    flat=spaces.Tuple(
        [*[*SIMPLE.values()][:5], spaces.Dict(a=spaces.Tuple([*SIMPLE.values()][5:]))]
    )
)
OBSERVED["nested images"] = spaces.Tuple([spaces.Dict(ENCODED), SIMPLE["Discrete"]])
TOGETHER = ["nested", "nested images"]


def learns(made, is_right, most):
    for _ in range(most):
        made.train()
        if is_right():
            return True
    return False


def reads_every_leaf(made, space):
    env = Reading({"space": space})
    return all(
        (made.compute_single_action(env.reset(seed=seed)[0], explore=False) == env.bits).all()
        for seed in range(24)
    )


@pytest.mark.parametrize(
    ("space", "device"), [(name, "cpu") for name in OBSERVED] + [(n, "opencl") for n in TOGETHER]
)
def test_every_observation_is_learned_from(space, device):
    settings = QUICK | ({"lr": 0.002} if space in ENCODED else {})
    if space == "nested images":  # the usual filters take minutes where a CPU plays the GPU
        settings |= {"model": QUICK["model"] | {"conv_filters": [[8, 3, 3]]}}
    with algorithm(Reading, {"space": space}, **settings, device=device) as made:
        assert learns(made, lambda: reads_every_leaf(made, space), 60)


def test_a_network_of_ones_own_learns_from_each_encoder():
    block = {"residual": [{"conv": 4}, {"conv": 4, "activation": "linear"}], "activation": "relu"}
    layers = {
        "encoders": {
            "0": {"byte image": [block, "flatten", 8], "vocabulary": [{"embedding": 3}]},
            "0.planes": [{"conv": 4, "kernel": 2}, {"max_pool": 2, "stride": 1}],
        },
        "trunk": [32, {"residual": ["layer_norm", 16, {"dense": 32, "activation": "linear"}]}],
        "value": [8],
    }
    settings = QUICK | {"model": {"layers": layers}}
    with algorithm(Reading, {"space": "nested images"}, **settings) as made:
        assert learns(made, lambda: reads_every_leaf(made, "nested images"), 60)


ACTED = {
    "Discrete": spaces.Discrete(3, start=-1),
    "MultiDiscrete": spaces.MultiDiscrete([[2, 3]], start=[[1, -4]]),
    "MultiBinary": spaces.MultiBinary(3),
    "Box": spaces.Box(np.float32([[-1, 10]]), np.float32([[3, 11]])),
    "whole numbers": spaces.Box(-2, 2, (), np.int32),
}
ACTED["nested"] = spaces.Dict(
    b=spaces.Tuple([ACTED["Box"], spaces.Dict(x=ACTED["Discrete"]), ACTED["MultiBinary"]]),
    a=spaces.Tuple([ACTED["MultiDiscrete"], ACTED["whole numbers"]]),
)


class Steering(gym.Env):
    """Neighbouring elements of the action must go to opposite ends, and a cue says which."""

    observation_space = spaces.Discrete(2)

    def __init__(self, config):
        self.action_space = ACTED[config["space"]]
        pairs = [np.reshape(ends(leaf), (2, -1)) for leaf in leaves(self.action_space)]
        self.low, self.high = np.hstack(pairs)

    def misses(self, cue, action):
        shares = (np.hstack([*map(np.ravel, unnest(action))]) - self.low) / (self.high - self.low)
        return abs(shares - (np.arange(len(shares)) + cue) % 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2)
        return self.cue, {}

    def step(self, action):
        return self.cue, -self.misses(self.cue, action).sum(), True, False, {}


@pytest.mark.parametrize(
    ("space", "device"), [(name, "cpu") for name in ACTED] + [("nested", "opencl")]
)
def test_every_action_is_learned(space, device):
    env = Steering({"space": space})

    def is_right():
        actions = [made.compute_single_action(cue, explore=False) for cue in (0, 1)]
        assert all(map(env.action_space.contains, actions))
        return max(env.misses(*each).max() for each in enumerate(actions)) < 0.1

    with algorithm(Steering, {"space": space}, **QUICK, device=device) as made:
        assert learns(made, is_right, 60)


@pytest.mark.parametrize("role", ["observation", "action"])
@pytest.mark.parametrize(
    "space",
    [spaces.Text(3), spaces.Graph(spaces.Discrete(2), None), spaces.OneOf([spaces.Discrete(2)])],
    ids=lambda space: type(space).__name__,
)
def test_any_other_space_is_refused_by_name(role, space):
    def make(config):
        env = Steering({"space": "Discrete"})
        setattr(env, f"{role}_space", spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), space])))
        return env

    refusal = pytest.raises(ConfigError, match=f"{role} space at a.1 is a {type(space).__name__}")
    with refusal, algorithm(make):
        pass


LOG = []
COUNTS = [3, 2, 4, 2]


class Masked(gym.Env):
    observation_space = spaces.Dict(
        action_mask=spaces.MultiBinary(sum(COUNTS)), seen=spaces.Box(-1, 1, (3,))
    )
    action_space = spaces.Tuple(
        [
            spaces.Discrete(3),
            spaces.Box(-np.inf, np.inf, (2,)),
            spaces.Dict(a=spaces.MultiDiscrete([2, 4]), b=spaces.MultiBinary(1)),
        ]
    )

    def __init__(self, config):
        pass

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = self.np_random
        masks = [(random.random(n) < 0.5) | (np.arange(n) == random.integers(n)) for n in COUNTS]
        self.shown = {
            "action_mask": np.concatenate(masks).astype(np.int8),
            "seen": random.uniform(-1, 1, 3).astype(np.float32),
        }
        return self.shown, {}

    def step(self, action):
        flat = np.hstack([action[0], action[2]["a"], action[2]["b"], action[1]])
        reward = np.float32(np.sin(flat @ np.arange(1, 7) + self.shown["seen"][0]) + flat[4])
        LOG.append([*self.shown["seen"], *self.shown["action_mask"], *flat, reward])
        return self.shown, reward, True, False, {}


class Product:
    def __init__(self, parts):
        self.parts = parts

    def log_prob(self, actions):
        columns = np.split(actions, np.arange(len(COUNTS)) + 1, axis=-1)
        return sum(each.log_prob(own) for each, own in zip(self.parts, columns, strict=True))

    def entropy(self):
        return sum(each.entropy() for each in self.parts)

    def kl(self, other):
        return sum(a.kl(b) for a, b in zip(self.parts, other.parts, strict=True))


class MaskedNetwork(Network):
    def output(self, role, x):
        return super().output(role, x[:, :3])

    def policy(self, x):
        logits, means, *log_std = np.split(self.output("policy", x), [11, 13], axis=-1)
        logits = np.split(np.where(x[:, 3:], logits, -1e9), np.cumsum(COUNTS)[:-1], axis=-1)
        if self.model["free_log_std"]:
            log_std = [self.weights["log_std"][..., None, :]]
        return Product([*map(Categorical, logits), Gaussian(means, *log_std)])


class MaskedUpdate(Update):
    """Episodes have one step, and each minibatch is the whole batch."""

    network = MaskedNetwork

    def __init__(self, config, before):
        self.config, self.before, self.samples = config, before, LOG
        self.x, actions, rewards = np.split(np.array(LOG, np.float64), [14, 20], axis=1)
        self.steps = {"action": actions}
        self.lr, self.clip = config["lr"], config["clip_param"]
        self.entropy_coeff, self.kl_coeff = config["entropy_coeff"], config["kl_coeff"]
        self.start = self.network(config, part(before, "model/"))
        self.values, self.targets = self.start.value(self.x), rewards[:, 0]
        self.advantages = self.targets - self.values

    def minibatches(self):
        return [np.arange(len(LOG))] * self.config["num_epochs"]


@on_both
@pytest.mark.parametrize("is_free", [True, False])
def test_an_update_with_a_mixed_action_and_a_mask_agrees_with_the_reference(device, is_free):
    model = {"fcnet_hiddens": [5], "fcnet_activation": "tanh", "vf_share_layers": not is_free}
    config = {
        "model": model | {"free_log_std": is_free},
        "train_batch_size": 100,
        "minibatch_size": 100,
        "num_epochs": 4,
        "lr": 0.03,
        "adam_epsilon": 1e-3,
        "clip_param": 0.1,
        "entropy_coeff": 0.05,
        "use_kl_loss": True,
        "kl_coeff": 0.3,
        "kl_target": 0.01,
        "vf_loss_coeff": 0.5,
        "vf_clip_param": None,
        "grad_clip": None,
        "observation_filter": "NoFilter",
        "normalize_rewards": False,
    }
    with algorithm(Masked, **config, device=device) as made:
        before = part(tensors_of(made), "default_policy/")
        LOG.clear()
        reported = made.train()["learners"]["default_policy"]
        after = part(tensors_of(made), "default_policy/")
    before = {name: tensor.astype(np.float64) for name, tensor in before.items()}
    update = MaskedUpdate(config | {"env_config": {"choices": 0}}, before).learn()
    assert len(LOG) == 100
    assert update.start.policy(update.x).log_prob(update.steps["action"]).min() > -100  # all legal
    assert 0.05 < update.statistics["clip_fraction"] < 0.95
    for name in part(before, "model/"):
        change = update.state[f"model/{name}"] - before[f"model/{name}"]
        error = after[f"model/{name}"] - update.state[f"model/{name}"]
        assert np.linalg.norm(error) < 1e-4 * np.linalg.norm(change), name
    for name in ["policy_loss", "vf_loss", "entropy", "mean_kl_loss", "total_loss"]:
        assert reported[name] == pytest.approx(update.statistics[name], rel=1e-4, abs=1e-6)
