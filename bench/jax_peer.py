"""PPO on CartPole-v1 as one jitted JAX function: sampling, advantages and every minibatch.

Usage: python -m bench.jax_peer (cpu | gpu) INDEX

Prints {"name"} once it has the device. Then each line of stdin is {"config", "precision", "steps",
"seed"}, where config is a lope run's params.json, and is answered with {"steps", "seconds",
"episode_return_mean"}. The seconds leave out compilation and a first run.
"""

import json
import math
import sys
import time
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

TIME_LIMIT = 500
PRECISIONS = {"fp32": "highest", "tf32": "tensorfloat32"}
UNROLL = 8  # the short steps over time, which would otherwise wait for launches

Network = list[tuple[Array, Array]]  # each layer's weights and biases
Networks = tuple[Network, Network]  # policy, value


@dataclass(frozen=True)
class Settings:
    widths: tuple[int, ...]
    copies: int
    steps: int  # of each copy, in an update
    minibatch: int
    epochs: int
    lr: float
    gamma: float
    lambda_: float
    clip: float
    grad_clip: float
    value_weight: float
    entropy_weight: float
    adam_epsilon: float
    precision: str


class Copies(NamedTuple):
    state: Array  # [copies, 4]
    elapsed: Array  # steps of the episode, which are also its return


class Rollout(NamedTuple):
    """Each is [steps, copies, ...]."""

    observations: Array
    actions: Array
    log_probs: Array
    terminated: Array
    returns: Array  # of the episode that this step ended, or 0


class Learner(NamedTuple):
    networks: Networks
    first_moments: Networks
    second_moments: Networks
    steps: Array


def settings_from(config: dict[str, Any], precision: str) -> Settings:
    copies = config["num_envs_per_env_runner"]
    settings = Settings(
        widths=tuple(config["model"]["fcnet_hiddens"]),
        copies=copies,
        steps=config["train_batch_size"] // copies,
        minibatch=config["minibatch_size"],
        epochs=config["num_epochs"],
        lr=config["lr"],
        gamma=config["gamma"],
        lambda_=config["lambda"],
        clip=config["clip_param"],
        grad_clip=config["grad_clip"],
        value_weight=config["vf_loss_coeff"],
        entropy_weight=config["entropy_coeff"],
        adam_epsilon=config["adam_epsilon"],
        precision=PRECISIONS[precision],
    )
    if settings.steps > TIME_LIMIT or copies * settings.steps % settings.minibatch:
        raise ValueError(f"needs whole minibatches, and rollouts of at most {TIME_LIMIT} steps")
    return settings


def new_network(key: Array, sizes: tuple[int, ...], head_gain: float) -> Network:
    gains = [math.sqrt(2)] * (len(sizes) - 2) + [head_gain]
    keys = jax.random.split(key, len(gains))
    return [
        (jax.nn.initializers.orthogonal(gain)(layer_key, shape), jnp.zeros(shape[1]))
        for layer_key, gain, shape in zip(keys, gains, pairwise(sizes), strict=True)
    ]


def forward(settings: Settings, network: Network, inputs: Array) -> Array:
    for layer, (weights, biases) in enumerate(network):
        inputs = jnp.tanh(inputs) if layer else inputs
        inputs = jnp.dot(inputs, weights, precision=settings.precision) + biases
    return inputs


def first_states(key: Array, *shape: int) -> Array:
    return jax.random.uniform(key, (*shape, 4), minval=-0.05, maxval=0.05)


def advance(state: Array, pushes_right: Array) -> tuple[Array, Array]:
    """The next state, and whether the pole has fallen or the cart has left the track."""
    gravity, pole_mass, mass, half_length, seconds = 9.8, 0.1, 1.1, 0.5, 0.02
    _, speed, angle, turn_rate = state.T
    sine, cosine = jnp.sin(angle), jnp.cos(angle)
    force = jnp.where(pushes_right, 10.0, -10.0)
    push = (force + pole_mass * half_length * turn_rate**2 * sine) / mass
    turning = (gravity * sine - cosine * push) / (
        half_length * (4 / 3 - pole_mass * cosine**2 / mass)
    )
    acceleration = push - pole_mass * half_length * turning * cosine / mass
    state += seconds * jnp.stack([speed, acceleration, turn_rate, turning], axis=1)
    return state, (abs(state[:, 0]) > 2.4) | (abs(state[:, 2]) > math.radians(12))


def sample(
    settings: Settings, policy: Network, copies: Copies, key: Array
) -> tuple[Copies, Array, Rollout]:
    """Also gives the state at which the time limit cut each copy: a rollout has at most one."""

    def step(
        carried: tuple[Copies, Array], drawn: tuple[Array, Array]
    ) -> tuple[tuple[Copies, Array], Rollout]:
        (copies, cut_states), (noise, fresh) = carried, drawn
        logits = forward(settings, policy, copies.state)
        odds = logits[:, 1] - logits[:, 0]
        actions = odds > noise
        state, terminated = advance(copies.state, actions)
        elapsed = copies.elapsed + 1
        ended = terminated | (elapsed == TIME_LIMIT)
        log_probs = jax.nn.log_sigmoid(jnp.where(actions, odds, -odds))
        row = Rollout(copies.state, actions, log_probs, terminated, jnp.where(ended, elapsed, 0))
        cut_states = jnp.where((elapsed == TIME_LIMIT)[:, None], state, cut_states)
        copies = Copies(jnp.where(ended[:, None], fresh, state), jnp.where(ended, 0, elapsed))
        return (copies, cut_states), row

    # Every random number is drawn at once, outside the loop.
    action_key, reset_key = jax.random.split(key)
    shape = settings.steps, settings.copies
    drawn = jax.random.logistic(action_key, shape), first_states(reset_key, *shape)
    (copies, cut_states), rollout = lax.scan(step, (copies, copies.state), drawn, unroll=UNROLL)
    return copies, cut_states, rollout


def estimate(
    settings: Settings, critic: Network, rollout: Rollout, last_states: Array, cut_states: Array
) -> tuple[Array, Array]:
    """Advantages and value targets, from one pass of the critic."""
    states = jnp.concatenate([rollout.observations, last_states[None], cut_states[None]])
    all_values = forward(settings, critic, states.reshape(-1, 4)).reshape(-1, settings.copies)
    values, ended = all_values[:-2], rollout.returns > 0
    following = jnp.where(ended, all_values[-1], all_values[1:-1])
    errors = 1 + settings.gamma * jnp.where(rollout.terminated, 0, following) - values
    decays = jnp.where(ended, 0, settings.gamma * settings.lambda_)

    def step(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = row[0] + row[1] * later
        return advantage, advantage

    zeros = jnp.zeros(settings.copies)
    _, advantages = lax.scan(step, zeros, (errors, decays), reverse=True, unroll=UNROLL)
    return advantages, advantages + values


def loss(settings: Settings, networks: Networks, rows: Array) -> Array:
    observations, (signs, old_log_probs, advantages, targets) = rows[:, :4], rows[:, 4:].T
    logits = forward(settings, networks[0], observations)
    odds = signs * (logits[:, 1] - logits[:, 0])  # of the action that was taken
    log_probs = jax.nn.log_sigmoid(odds)
    ratios = jnp.exp(log_probs - old_log_probs)
    clipped = jnp.clip(ratios, 1 - settings.clip, 1 + settings.clip)
    losses = -jnp.minimum(ratios * advantages, clipped * advantages)
    values = forward(settings, networks[1], observations)[:, 0]
    losses += settings.value_weight * (values - targets) ** 2
    if settings.entropy_weight:
        losses -= settings.entropy_weight * (odds * jax.nn.sigmoid(-odds) - log_probs)
    return jnp.mean(losses)


def optimise(settings: Settings, learner: Learner, rows: Array) -> tuple[Learner, None]:
    gradients = jax.grad(partial(loss, settings))(learner.networks, rows)
    norm = jnp.sqrt(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(gradients)))
    scale = jnp.minimum(1, settings.grad_clip / (norm + 1e-6))
    steps = learner.steps + 1
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * scale * g, learner.first_moments, gradients)
    second = jax.tree.map(
        lambda v, g: 0.999 * v + 0.001 * (scale * g) ** 2, learner.second_moments, gradients
    )

    def move(weights: Array, m: Array, v: Array) -> Array:
        size = jnp.sqrt(v / (1 - 0.999**steps)) + settings.adam_epsilon
        return weights - settings.lr / (1 - 0.9**steps) * m / size

    return Learner(jax.tree.map(move, learner.networks, first, second), first, second, steps), None


def update(
    settings: Settings, carried: tuple[Learner, Copies], key: Array
) -> tuple[tuple[Learner, Copies], Array]:
    """Also gives the sum of the finished episodes' returns, and their number."""
    learner, copies = carried
    sample_key, shuffle_key = jax.random.split(key)
    copies, cut_states, rollout = sample(settings, learner.networks[0], copies, sample_key)
    advantages, targets = estimate(settings, learner.networks[1], rollout, copies.state, cut_states)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    # One table, so one gather; and one sort for all epochs, where permutation() takes two each.
    columns = [jnp.where(rollout.actions, 1.0, -1.0), rollout.log_probs, advantages, targets]
    table = jnp.concatenate([rollout.observations, jnp.stack(columns, -1)], -1).reshape(-1, 8)
    order = jnp.argsort(jax.random.bits(shuffle_key, (settings.epochs, len(table))), stable=False)
    minibatches = table[order.reshape(-1, settings.minibatch)]
    learner, _ = lax.scan(partial(optimise, settings), learner, minibatches)
    return (learner, copies), jnp.stack([rollout.returns.sum(), (rollout.returns > 0).sum()])


def start(settings: Settings, updates: int, seed: int) -> tuple[tuple[Learner, Copies], Array]:
    policy_key, value_key, state_key, key = jax.random.split(jax.random.key(seed), 4)
    networks = (
        new_network(policy_key, (4, *settings.widths, 2), 0.01),
        new_network(value_key, (4, *settings.widths, 1), 1),
    )
    zeros = jax.tree.map(jnp.zeros_like, networks)
    copies = Copies(first_states(state_key, settings.copies), jnp.zeros(settings.copies, int))
    return (Learner(networks, zeros, zeros, jnp.zeros(())), copies), jax.random.split(key, updates)


def initial(settings: Settings, updates: int, seed: int) -> Any:
    """Made on the CPU, since a GPU would compile each small step."""
    with jax.default_device(jax.devices("cpu")[0]):
        return start(settings, updates, seed)


@cache
def compile_training(settings: Settings, updates: int, device: Any) -> Any:
    arguments = jax.device_put(initial(settings, updates, 0), device)
    training = jax.jit(lambda carried, keys: lax.scan(partial(update, settings), carried, keys))
    training(*arguments)[1].block_until_ready()
    return training


def recent_mean(episodes: list[list[int]]) -> float | None:
    """Over the fewest last updates that hold 100 episodes."""
    total = count = 0
    for returns, finished in reversed(episodes):
        if count < 100:
            total, count = total + returns, count + finished
    return total / count if count else None


def answer(request: dict[str, Any], device: Any) -> dict[str, Any]:
    settings = settings_from(request["config"], request["precision"])
    batch = settings.copies * settings.steps
    updates = math.ceil(request["steps"] / batch)
    training = compile_training(settings, updates, device)
    arguments = jax.device_put(initial(settings, updates, request["seed"]), device)
    for array in jax.tree.leaves(arguments):
        array.block_until_ready()
    began = time.perf_counter()
    episodes = training(*arguments)[1].block_until_ready()
    seconds = time.perf_counter() - began
    mean = recent_mean(episodes.tolist())
    return {"steps": updates * batch, "seconds": seconds, "episode_return_mean": mean}


def main() -> None:
    device = jax.devices(sys.argv[1])[int(sys.argv[2])]
    print(json.dumps({"name": f"JAX {jax.__version__} on {device.device_kind}"}), flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line), device)), flush=True)


if __name__ == "__main__":
    main()
