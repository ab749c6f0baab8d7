"""DQN, SAC and TD3 in float64, from their papers.

Only the random draws follow lope. An action of several choices is one of all their combinations,
and every gradient is a finite difference: weights may have a leading axis of trials.
"""

import itertools
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from off_policy_runs import SEED
from reference_ppo import BETAS, part
from shuffle import WORD, threefry

FOR_REPLAY = 11  # as in src/algo/streams.h
ACTIVATIONS = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}


def shares(key):
    """SplitMix64, as src/algo/replay_draw.c uses it."""
    state, most = key[1] << 32 | key[0], 2**64 - 1
    while True:
        bits = state = state + 0x9E3779B97F4A7C15 & most
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & most
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & most
        yield ((bits ^ bits >> 31) >> 12) / 2**52


def normals(key, draw, shape):
    counters = np.arange(np.prod(shape), dtype=np.uint64).reshape(shape)
    radius, angle = (((bits >> 9) + 0.5) / 2**23 for bits in threefry(key, draw, counters))
    return np.sqrt(-2 * np.log(radius)) * np.sin(np.pi * (angle - 0.5))


def gradient_of(loss, weights, step=1e-6):
    flat = np.concatenate([tensor.ravel() for tensor in weights.values()])
    ends = np.cumsum([tensor.size for tensor in weights.values()])[:-1]

    def unpack(vectors):
        pieces = zip(weights.items(), np.split(vectors, ends, axis=-1), strict=True)
        return {name: x.reshape(x.shape[:-1] + like.shape) for (name, like), x in pieces}

    nudges = step * np.eye(len(flat))
    return unpack((loss(unpack(flat + nudges)) - loss(unpack(flat - nudges))) / (2 * step))


def linear(weights, name, x):
    return x @ weights[f"{name}.weight"].swapaxes(-1, -2) + weights[f"{name}.bias"][..., None, :]


class Learner:
    """Follows one run of one copy. `update` sets `state` and `statistics`."""

    def __init__(self, config, log):
        self.config, self.log = config, log
        self.fragment, self.rows = config["rollout_fragment_length"], config["train_batch_size"]
        self.replay = config["replay_buffer_config"]
        self.is_prioritised = self.replay["type"].startswith("Prioritized")
        self.slots, self.priorities, self.highest = [], [], 1.0
        self.sampled = self.gradient_steps = self.followed_at = 0
        self.statistics, self.errors, self.norms = {}, [], []

        counts = config["env_config"].get("options", ())
        self.numbers = config["env_config"].get("numbers", 0)
        self.actions = list(itertools.product(*map(range, counts)))
        self.uses = np.zeros((len(self.actions), sum(counts)))  # which options each action has
        for uses, action in zip(self.uses, self.actions, strict=True):
            uses[np.cumsum([0, *counts])[:-1] + np.array(action, int)] = 1

    def update(self, state):
        self.state = dict(state)
        for index in range(self.sampled, self.sampled + self.fragment):
            step = self.log[index]
            if self.slots and self.slots[-1] is None and not self.log[index - 1].truncated:
                del self.slots[-1], self.priorities[-1]  # the rollout was cut at this observation
            is_last = step.truncated or (index + 1) % self.fragment == 0
            self.slots += [index, None] if is_last and not step.terminated else [index]
            self.priorities += [self.highest, 0][: len(self.slots) - len(self.priorities)]
        period = self.config["target_network_update_freq"]
        for _ in range(round(self.config["training_intensity"] * self.fragment / self.rows)):
            self.take_gradient_step()
            if period == 0 and self.is_actors_turn():
                self.follow()
        if period > 0 and self.sampled - self.followed_at >= period:
            self.followed_at = self.sampled
            self.follow()
        self.sampled += self.fragment
        self.statistics |= {name: self.rate(option) for name, option in self.RATES.items()}
        self.statistics["num_grad_updates_lifetime"] = self.gradient_steps
        self.statistics["replay_buffer_size"] = self.sampled

    def take_gradient_step(self):
        key = threefry(threefry((SEED & WORD, SEED >> 32), FOR_REPLAY, 0), self.gradient_steps, 0)
        self.gradient_steps += 1
        places = self.draw(shares(key))
        self.key = threefry(key, WORD, WORD)
        errors = np.abs(self.learn(self.minibatch(places)))
        self.errors += list(errors.ravel())
        self.statistics["td_error_mean"] = errors[0].mean()
        for place, error in zip(places, errors.mean(0), strict=True):
            self.priorities[place] = error + self.replay.get("prioritized_replay_eps", 0)
            self.highest = max(self.highest, self.priorities[place])

    def chances(self):
        weights = np.array(self.priorities) ** self.replay["alpha"]
        return weights / weights.sum()

    def draw(self, random):
        def propose():
            if self.is_prioritised:
                return np.searchsorted(self.chances().cumsum(), next(random), side="right")
            return int(next(random) * len(self.slots))

        places = [propose() for _ in range(self.rows)]
        for row in range(self.rows):
            while self.slots[places[row]] is None:
                places[row] = propose()
        return places

    def importance(self, places):
        if not self.is_prioritised:
            return np.ones(self.rows)
        weights = (len(self.slots) * self.chances()[places]) ** -self.replay["beta"]
        return weights / weights.max()

    def transition(self, index):
        steps = []
        for step in self.log[index : self.sampled + self.fragment][: self.config["n_step"]]:
            steps.append(step)
            if step.terminated or step.truncated:
                break
        first, last, gamma = steps[0], steps[-1], self.config["gamma"]
        return {
            "x": self.features(first.seen),
            "legal": self.legal(first.allowed),
            "numbers": first.numbers,
            "action": self.actions.index(first.choices),
            "reward": sum(gamma**age * step.reward for age, step in enumerate(steps)),
            "discount": 0 if self.is_final(last) else gamma ** len(steps),
            "then_x": self.features(last.then_seen),
            "then_legal": self.legal(last.then_allowed),
        }

    def is_final(self, step):
        return step.terminated

    def legal(self, allowed):
        return (self.uses @ ~allowed == 0) | ~allowed.any()

    def features(self, seen):
        if moments := part(self.state, "observation_filter/"):
            return np.clip((seen - moments["mean"]) / np.sqrt(moments["variance"] + 1e-8), -10, 10)
        return np.float64(seen)

    def minibatch(self, places):
        rows = [self.transition(self.slots[place]) for place in places]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return SimpleNamespace(**columns, weight=self.importance(places))

    def trunk(self, weights, owner, x):
        model = self.config["model"]
        for index in range(len(model["fcnet_hiddens"])):
            x = ACTIVATIONS[model["fcnet_activation"]](linear(weights, f"{owner}.{index}", x))
        return x

    def td_loss(self, errors, batch):
        losses = errors**2
        if self.config["td_error_loss_fn"] == "huber":
            losses = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
        return (batch.weight * losses).mean(-1)

    def rate(self, name):
        setting = self.config.get(name, self.config["lr"])
        return np.interp(self.sampled, *np.array(setting).T) if np.ndim(setting) else setting

    def descend(self, loss, owner, optimiser, rate, cap):
        """One step of Adam. Gives the gradient's norm."""
        gradient = gradient_of(loss, part(self.state, f"{owner}/"))
        norm = np.sqrt(sum((tensor**2).sum() for tensor in gradient.values()))
        self.norms.append(norm)
        time = self.state[f"{optimiser}/steps"] = self.state[f"{optimiser}/steps"] + 1
        for name, unclipped in gradient.items():
            tensor = unclipped * min(1, (cap or np.inf) / (norm + 1e-6))
            means = []
            for kind, beta, new in zip(
                ["first", "second"], BETAS, [tensor, tensor**2], strict=True
            ):
                moment = f"{optimiser}/{kind}_moment/{name}"
                self.state[moment] = beta * self.state[moment] + (1 - beta) * new
                means.append(self.state[moment] / (1 - beta**time))
            change = rate * means[0] / (np.sqrt(means[1]) + self.config["adam_epsilon"])
            self.state[f"{owner}/{name}"] = self.state[f"{owner}/{name}"] - change
        return norm

    def is_actors_turn(self):
        return self.gradient_steps % self.config.get("policy_delay", 1) == 0

    def follow(self):
        for target, source in [("target", "model"), ("critic_target", "critic")]:
            for name, old in part(self.state, f"{target}/").items():
                gap = self.state[f"{source}/{name}"] - old
                self.state[f"{target}/{name}"] = old + self.config["tau"] * gap


class DQN(Learner):
    RATES: ClassVar = {"default_optimizer_learning_rate": "lr"}

    def mean_advantage(self, advantages, legal):
        return (advantages * legal).sum(-1, keepdims=True) / legal.sum(-1, keepdims=True)

    def values(self, weights, x, legal):
        hidden = self.trunk(weights, "shared", x)
        values = linear(weights, "policy_head", hidden) @ self.uses.T
        if self.config["dueling"]:
            values += linear(weights, "value_head", hidden) - self.mean_advantage(values, legal)
        return values

    def best(self, values, legal):
        return np.where(legal, values, -np.inf).argmax(-1)

    def learn(self, batch):
        rows, model = np.arange(self.rows), part(self.state, "model/")
        online, target = (
            self.values(weights, batch.then_x, batch.then_legal)
            for weights in (model, part(self.state, "target/"))
        )
        best = self.best(online if self.config["double_q"] else target, batch.then_legal)
        targets = batch.reward + batch.discount * target[rows, best]

        def errors(weights):
            return self.values(weights, batch.x, batch.legal)[..., rows, batch.action] - targets

        def loss(weights):
            return self.td_loss(errors(weights), batch)

        self.statistics = {
            "total_loss": loss(model),
            "qf_loss": loss(model),
            "qf_mean": (errors(model) + targets).mean(),
            "epsilon": self.config["epsilon"],
            "gradients_default_optimizer_global_norm": self.descend(
                loss, "model", "optimizer", self.rate("lr"), self.config["grad_clip"]
            ),
        }
        return [errors(model)]


class ActorCritic(Learner):
    RATES: ClassVar = {"qf_learning_rate": "critic_lr", "policy_learning_rate": "actor_lr"}

    def critics(self, weights, x, numbers):
        """Each critic's value of every combination of choices, with these numbers."""
        x = np.concatenate([np.broadcast_to(x, (*numbers.shape[:-1], x.shape[-1])), numbers], -1)
        owners = ["q1", "q2"][: 1 + self.config["twin_q"]]
        heads = [linear(weights, f"{q}_head", self.trunk(weights, q, x)) for q in owners]
        return np.array([head @ self.uses.T if self.uses.size else head for head in heads])

    def outputs(self, weights, x):
        return linear(weights, "policy_head", self.trunk(weights, "policy", x))

    def learn(self, batch):
        targets = batch.reward + batch.discount * self.value_after(batch)
        critic, cap = part(self.state, "critic/"), self.config["grad_clip"]

        def errors(weights):
            values = self.critics(weights, batch.x, batch.numbers)
            return values[..., np.arange(self.rows), batch.action] - targets

        def loss(weights):
            return self.td_loss(errors(weights), batch).sum(0)

        losses = self.td_loss(errors(critic), batch)
        self.statistics |= dict(zip(["qf_loss", "qf_twin_loss"], losses, strict=False)) | {
            "qf_mean": (errors(critic)[0] + targets).mean(),
            "gradients_qf_global_norm": self.descend(
                loss, "critic", "critic_optimizer", self.rate("critic_lr"), cap
            ),
        }
        if self.is_actors_turn():
            self.improve(batch)
        return errors(critic)

    def improve(self, batch):
        self.statistics["policy_loss"] = self.policy_loss(part(self.state, "model/"), batch)
        self.statistics["gradients_policy_global_norm"] = self.descend(
            lambda weights: self.policy_loss(weights, batch),
            *("model", "optimizer", self.rate("actor_lr"), self.config["grad_clip"]),
        )


class TD3(ActorCritic):
    def smoothing(self):
        if not self.config["smooth_target_policy"]:
            return 0
        noise = self.config["target_noise"] * normals(self.key, 0, (self.rows, self.numbers))
        return np.clip(noise, -self.config["target_noise_clip"], self.config["target_noise_clip"])

    def value_after(self, batch):
        self.statistics["exploration_stddev"] = self.config["exploration_config"]["stddev"]
        numbers = np.tanh(self.outputs(part(self.state, "target/"), batch.then_x))
        numbers = np.clip(numbers + self.smoothing(), -1, 1)
        return self.critics(part(self.state, "critic_target/"), batch.then_x, numbers).min(0)[:, 0]

    def policy_loss(self, weights, batch):
        numbers = np.tanh(self.outputs(weights, batch.x))
        return -self.critics(part(self.state, "critic/"), batch.x, numbers)[0].mean((-2, -1))


class SAC(ActorCritic):
    def squashing_term(self, raw):
        return 2 * np.log(np.cosh(raw))  # -log(1 - tanh^2)

    def sample(self, weights, x, legal, draw):
        """The numbers, each combination's chance, and the expected log-probability."""
        options = self.uses.shape[1]
        logits, means, log_stds = np.split(
            self.outputs(weights, x), [options, options + self.numbers], axis=-1
        )
        if "log_std" in weights:
            log_stds = weights["log_std"][..., None, :]
        stds = np.exp(np.clip(log_stds, -20, 2))
        noise = normals(self.key, draw, (self.rows, self.numbers))
        raw = means + stds * noise
        densities = np.log(np.exp(-(noise**2) / 2) / (stds * np.sqrt(2 * np.pi)))
        chances = np.exp(logits @ self.uses.T) * legal
        chances /= chances.sum(-1, keepdims=True)
        log_prob = (densities + self.squashing_term(raw)).sum(-1)
        return np.tanh(raw), chances, log_prob + (chances * np.log(chances + ~legal)).sum(-1)

    def lower(self, chances, values):
        return (chances * values).sum(-1).min(0)

    def soft_value(self, weights, critic, x, legal, draw):
        numbers, chances, log_prob = self.sample(weights, x, legal, draw)
        value = self.lower(chances, self.critics(part(self.state, critic), x, numbers))
        return value - np.exp(self.state["alpha/log"]) * log_prob

    def value_after(self, batch):
        model = part(self.state, "model/")
        return self.soft_value(model, "critic_target/", batch.then_x, batch.then_legal, 0)

    def policy_loss(self, weights, batch):
        return -self.soft_value(weights, "critic/", batch.x, batch.legal, 1).mean(-1)

    def improve(self, batch):
        entropy = -self.sample(part(self.state, "model/"), batch.x, batch.legal, 1)[2].mean()
        super().improve(batch)
        wanted = self.config["target_entropy"]
        if wanted == "auto":
            wanted = 0.3 * np.log(batch.legal.sum(-1)).mean() - self.numbers

        def loss(weights):
            return weights["log"][..., 0] * (entropy - wanted)

        self.descend(loss, "alpha", "alpha_optimizer", self.rate("alpha_lr"), None)
        (log_alpha,) = self.state["alpha/log"]
        self.statistics |= {
            "entropy": entropy,
            "target_entropy": wanted,
            "log_alpha_value": log_alpha,
            "alpha_value": np.exp(log_alpha),
            "alpha_loss": loss(part(self.state, "alpha/")),
        }


DDPG = TD3
