"""Running exported policies beside lope's own, and small runs to export."""

import ctypes
import itertools
import os
import subprocess

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
from gymnasium import spaces

from lope import Policy

WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
ROWS, STEPS = 12, 5


def environment(observation_space, action_space, info=None):
    """It is only ever reset."""

    class Spaces(gym.Env):
        def __init__(self, config=None):
            self.observation_space, self.action_space = observation_space, action_space

        def reset(self, *, seed=None, options=None):
            return unbatched(draw(observation_space, np.random.default_rng(0), 1), 0), info or {}

    return Spaces


def shake(algorithm):
    """Weights and filters far from their first values, and from each other."""
    generator = np.random.default_rng(1)

    def values(name, shape):
        if name.endswith("/scale"):  # some reach the filter's limit
            return generator.choice([0.3, 0.7, 1.3, 9], shape)
        if len(shape) < 2:
            return generator.normal(0, 0.5, shape)
        return generator.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def is_kept(name):
        return name.endswith(("/count", "/variance", "num_batches_tracked", "running_var"))

    algorithm.set_weights(
        {
            policy: {name: values(name, own[name].shape) for name in own if not is_kept(name)}
            for policy, own in algorithm.get_weights().items()
        }
    )
    return algorithm


def save(kind, env, folder, model=None, **settings):
    config = {"model": model or {}, "seed": 1, "device": "cpu", "threads": 1} | settings
    if kind.run_name in ("DQN", "SAC", "TD3", "DDPG"):
        config["replay_buffer_config"] = {"capacity": 2000}
    with kind(config={"num_envs_per_env_runner": 1} | config, env=env) as algorithm:
        return shake(algorithm).save_to_path(folder)


def draw(space, generator, rows, key=None):
    """A batch. A mask allows about half of the options, and those at odd places always."""
    if isinstance(space, spaces.Dict):
        return {name: draw(each, generator, rows, name) for name, each in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(draw(each, generator, rows, key) for each in space.spaces)
    shape = (rows, *space.shape)
    if key == "action_mask":
        values = (generator.random(shape) < 0.3) | (np.arange(shape[-1]) % 2 == 1)
    elif isinstance(space, spaces.Box) and space.dtype != np.uint8:
        values = generator.normal(0, 1.5, shape)
    elif isinstance(space, spaces.Box):
        values = generator.integers(space.high, size=shape, endpoint=True)
    elif isinstance(space, spaces.MultiBinary):
        values = generator.integers(2, size=shape)
    else:
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        values = space.start + generator.integers(counts, size=shape)
    return values.astype(space.dtype)


def unbatched(batch, row):
    if isinstance(batch, dict):
        return {key: unbatched(each, row) for key, each in batch.items()}
    return tuple(unbatched(each, row) for each in batch) if type(batch) is tuple else batch[row]


def leaves(value, name):
    """By the names that the manual gives them."""
    if not isinstance(value, dict | tuple | spaces.Dict | spaces.Tuple):
        return {name: value}
    members = value.items() if isinstance(value, dict | spaces.Dict) else enumerate(value)
    return {
        path: leaf for key, each in members for path, leaf in leaves(each, f"{name}.{key}").items()
    }


class Onnx:
    def __init__(self, file):
        self.model = onnx.load(file)
        onnx.checker.check_model(self.model, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.inputs = {each.name: each.shape for each in self.session.get_inputs()}
        self.state_size = self.inputs.get("state_in", [0, 0])[1]

    def __call__(self, inputs, state):
        """Gives the outputs, and updates the state."""
        fed = inputs | ({"state_in": state} if self.state_size else {})
        assert fed.keys() == self.inputs.keys()
        names = [each.name for each in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, fed), strict=True))
        state[...] = outputs.pop("state_out", 0)
        return outputs


class Source:
    """Compiled, and called with NumPy's idea of the structs that the command describes."""

    def __init__(self, summary, names, prefix="policy"):
        """`names` are those of the inputs and outputs in ONNX."""
        file, library = summary["file"], summary["file"] + ".so"
        subprocess.run(["g++", "-fsyntax-only", "-x", "c++", *WARNINGS, file], check=True)
        flags = ["-std=c99", "-O2", "-shared", "-fPIC", "-Wstack-usage=4608", *WARNINGS]
        subprocess.run(["gcc", *flags, file, "-o", library, "-lm"], check=True)
        self.library = library
        self.function = getattr(ctypes.CDLL(library), f"{prefix}_act")
        self.function.argtypes = [ctypes.c_void_p] * 4
        with open(file) as opened:
            self.text = opened.read()
        self.state_size, floats = (
            int(self.text.split(f"#define {prefix.upper()}_{name}_SIZE ")[1].split()[0])
            for name in ("STATE", "WORKSPACE")
        )
        self.workspace = np.full(floats + 1, np.nan, np.float32)
        ports = zip(names, summary["inputs"] + summary["outputs"], strict=True)
        members = [
            (name, port["dtype"].replace("float16", "float32"), tuple(port["shape"]))
            for name, port in ports
        ]
        count = len(summary["inputs"])
        self.input_type, self.output_type = (
            np.dtype([each for each in part if not each[0].startswith("state_")], align=True)
            for part in (members[:count], members[count:])
        )

    def call(self, inputs, state):
        """The status of each row, and the outputs."""
        given, taken = np.zeros(len(state), self.input_type), np.zeros(len(state), self.output_type)
        for name, values in inputs.items():
            given[name] = values
        workspace = self.workspace.ctypes.data if len(self.workspace) > 1 else None
        statuses = [
            self.function(
                given[row:].ctypes.data,
                state[row].ctypes.data if self.state_size else None,
                taken[row:].ctypes.data,
                workspace,
            )
            for row in range(len(state))
        ]
        assert np.isnan(self.workspace[-1])
        return statuses, {name: taken[name] for name in self.output_type.names}

    def __call__(self, inputs, state):
        statuses, outputs = self.call(inputs, state)
        assert not any(statuses)
        return outputs


def export(lope, checkpoint, *flags, name="policy", prefix="policy"):
    """Both forms."""
    summary = lope.json("export", checkpoint, "--onnx", f"{name}.onnx", *flags)
    names = [port["name"] for port in summary["inputs"] + summary["outputs"]]
    source = Source(lope.json("export", checkpoint, "--c", f"{name}.c", *flags), names, prefix)
    return Onnx(summary["file"]), source


def assert_close(found, expected):
    """Within 1e-5, or that share of a value above 1."""
    assert found.shape == expected.shape
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    errors = abs(found - expected) / abs(expected).clip(1)
    assert errors.max() <= 1e-5, f"{errors.max()}:\n{found}\n{expected}"


def option_counts(action_space):
    counts = [
        [2] * spaces.flatdim(leaf)
        if isinstance(leaf, spaces.MultiBinary)
        else np.ravel(getattr(leaf, "nvec", getattr(leaf, "n", []))).tolist()
        for leaf in leaves(action_space, "").values()
    ]
    return list(itertools.chain(*counts))


def likeliest_log_prob(inputs, action_space):
    *logits, rest = np.split(
        inputs.astype(float), np.cumsum(option_counts(action_space), dtype=int), 1
    )
    log_stds = rest[:, rest.shape[1] // 2 :]
    chosen = [each.max(axis=1) - np.logaddexp.reduce(each, axis=1) for each in logits]
    return sum(chosen) - (log_stds + np.log(2 * np.pi) / 2).sum(axis=1)


def assert_acts_as(policy, *forms, mask_size=0):
    """Over an episode. `mask_size` is that of a mask in the info. Gives the last step's arrays."""
    policy = policy if isinstance(policy, Policy) else Policy.load(policy)
    generator, state = np.random.default_rng(2), policy.get_initial_state()
    states = [np.zeros((ROWS, form.state_size), np.float32) for form in forms]
    seen = set()
    for _ in range(STEPS):
        batch = draw(policy.observation_space, generator, ROWS)
        inputs, mask = leaves(batch, "observation"), None
        if mask_size:
            space = spaces.Box(0, 1, (mask_size,), np.uint8)
            mask = inputs["action_mask"] = draw(space, generator, ROWS, "action_mask")
        actions, state, extras = policy.compute_actions(
            batch, state, explore=False, action_mask=mask
        )
        expected = leaves(actions, "action")
        results = [form(inputs, own) for form, own in zip(forms, states, strict=True)]
        for form, outputs in zip(forms, results, strict=True):
            assert list(outputs) == [*expected, "action_dist_inputs"]
            for name, values in expected.items():
                is_widened = isinstance(form, Source) and values.dtype == np.float16
                assert outputs[name].dtype == (np.float32 if is_widened else values.dtype)
                assert_close(outputs[name].astype(values.dtype), values)
            distribution = outputs["action_dist_inputs"]
            assert_close(distribution, results[0]["action_dist_inputs"])
            if "action_logp" in extras:
                found = likeliest_log_prob(distribution, policy.action_space)
                assert_close(found, extras["action_logp"])
        seen |= {row.tobytes() for row in distribution}
    assert len(seen) > ROWS, "the policy hardly looks at its observation"
    return inputs, results
