"""PPO in float64, from its definitions. Every gradient is a central finite difference.

The loss is that of Schulman et al. (2017) with RLlib's KL penalty and value cap. Advantages follow
Schulman et al. (2016), and Adam is Algorithm 1 of Kingma and Ba (2015). The two filters use the
population variance, add 1e-8 to it and clip at 10, like Stable-Baselines3's VecNormalize.
"""

import math

import numpy as np
import probe
import shuffle

STEP = 1e-6  # of a finite difference
BETAS = 0.9, 0.999

erf = np.vectorize(math.erf, otypes=[float])
ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "linear": lambda x: x,
}


def part(state, prefix):
    return {name[len(prefix) :]: value for name, value in state.items() if name.startswith(prefix)}


class Categorical:
    def __init__(self, logits):
        self.log_p = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
        self.p = np.exp(self.log_p)

    def log_prob(self, actions):
        return (self.log_p * (actions == np.arange(self.p.shape[-1]))).sum(-1)

    def entropy(self):
        return -(self.p * self.log_p).sum(-1)

    def kl(self, other):
        return (self.p * (self.log_p - other.log_p)).sum(-1)


class Gaussian:
    def __init__(self, mean, log_std):
        self.mean, self.variance = np.broadcast_arrays(mean, np.exp(2 * log_std))

    def log_prob(self, actions):
        squares = (actions - self.mean) ** 2 / self.variance
        return -(squares + np.log(2 * np.pi * self.variance)).sum(-1) / 2

    def entropy(self):
        return np.log(2 * np.pi * np.e * self.variance).sum(-1) / 2

    def kl(self, other):
        spread = (self.variance + (self.mean - other.mean) ** 2) / other.variance
        return (np.log(other.variance / self.variance) + spread - 1).sum(-1) / 2


class Network:
    """Weights are in PyTorch's layout. Any may have a leading axis, which the outputs then have."""

    def __init__(self, config, weights):
        self.model, self.weights = config["model"], weights
        self.discrete = config["env_config"]["choices"] > 0
        self.kinks = []  # the inputs of every ReLU so far

    def linear(self, name, x):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return x @ weight.swapaxes(-1, -2) + bias[..., None, :]

    def output(self, role, x):
        body = "shared" if self.model["vf_share_layers"] else role
        for layer in range(len(self.model["fcnet_hiddens"])):
            x = self.linear(f"{body}.{layer}", x)
            if self.model["fcnet_activation"] == "relu":
                self.kinks.append(x)
            x = ACTIVATIONS[self.model["fcnet_activation"]](x)
        return self.linear(f"{role}_head", x)

    def value(self, x):
        return self.output("value", x)[..., 0]

    def policy(self, x):
        output = self.output("policy", x)
        if self.discrete:
            return Categorical(output)
        if self.model["free_log_std"]:
            return Gaussian(output, self.weights["log_std"][..., None, :])
        return Gaussian(*np.split(output, 2, axis=-1))


def standardise(values, mean, variance):
    return np.clip((values - mean) / np.sqrt(variance + 1e-8), -10, 10)


def policy_of(config, state, observations):
    """The action distribution that a checkpoint alone gives for raw observations."""
    if moments := part(state, "observation_filter/"):
        observations = standardise(observations, moments["mean"], moments["variance"])
    return Network(config, part(state, "model/")).policy(observations)


def summary(prefix, samples):
    variance = samples.var(0)
    return {
        f"{prefix}/mean": samples.mean(0),
        f"{prefix}/variance": variance,
        f"{prefix}/scale": 1 / np.sqrt(variance + 1e-8),
        f"{prefix}/count": np.full_like(variance, len(samples)),
    }


class Update:
    """Update `number` of a run, counted from 1, redone from its logs and the state `before` it.

    Only the weights, Adam's state and the KL coefficient are taken from `before`: the filters are
    worked out from all the earlier samples. Each rule is a method, so that a test can break it.
    """

    network = Network

    def __init__(self, run, number, before):
        self.run, self.config, self.number, self.before = run, run.config, number, before
        self.samples = run.batch(number)
        self.earlier = [sample for past in range(1, number) for sample in run.batch(past)]
        self.steps = self.gather(self.samples)
        self.lr, self.clip, self.entropy_coeff = (
            self.scheduled(self.config[key]) for key in ["lr", "clip_param", "entropy_coeff"]
        )
        self.kl_coeff = before["kl_coeff/value"] if self.config["use_kl_loss"] else 0
        self.start = self.network(self.config, part(before, "model/"))
        self.x = self.filtered(self.steps["observation"])
        self.values, self.advantages, self.targets = self.estimate()

    def gather(self, samples):
        return np.array([self.run.logs[copy][step] for copy, step in samples])

    def scheduled(self, setting):
        if not isinstance(setting, list):
            return setting
        return np.interp(self.schedule_time(), *np.transpose(setting))

    def schedule_time(self):
        return len(self.earlier)

    def filter_samples(self):
        """The filter stands still from acting to learning."""
        return self.earlier

    def filtered(self, observations):
        if self.config["observation_filter"] == "NoFilter":
            return observations
        if not self.filter_samples():
            return standardise(observations, 0, 1)
        seen = self.gather(self.filter_samples())["observation"]
        return standardise(observations, seen.mean(0), seen.var(0))

    def discounted_returns(self):
        """For every sample so far, the discounted sum of its episode's rewards up to it."""
        returns = []
        for copy, step in self.earlier + self.samples:
            log = self.run.logs[copy]
            ages = np.arange(int(log["elapsed"][step]) + 1)
            returns.append(log["reward"][step - ages] @ self.config["gamma"] ** ages)
        return np.array(returns)

    def rewards(self):
        if not self.config["normalize_rewards"]:
            return self.steps["reward"]
        return standardise(self.steps["reward"], 0, self.discounted_returns().var())

    def has_future(self):
        return self.steps["terminated"] == 0

    def estimate(self):
        """Values, advantages and value targets."""
        values = self.start.value(self.x)
        gamma, decay = self.config["gamma"], self.config["gamma"] * self.config["lambda"]
        following = self.start.value(self.filtered(self.steps["following"]))
        errors = self.rewards() + gamma * self.has_future() * following - values
        last = self.ends_sum()
        place = {sample: index for index, sample in enumerate(self.samples)}
        advantages = np.zeros(len(errors))
        for index, (copy, step) in enumerate(self.samples):
            later = 0
            while (at := place.get((copy, step + later))) is not None:
                advantages[index] += decay**later * errors[at]
                if last[at]:
                    break
                later += 1
        return values, advantages, values + advantages

    def ends_sum(self):
        return probe.ends(self.steps, self.config["env_config"])

    def standard_advantages(self, rows):
        return (self.advantages[rows] - self.advantages.mean()) / self.advantages.std()

    def surrogate(self, ratio, advantages):
        clipped = np.clip(ratio, 1 - self.clip, 1 + self.clip)
        return np.minimum(ratio * advantages, clipped * advantages)

    def policy_gain(self, log_prob, ratio, advantages):
        return self.surrogate(ratio, advantages)

    def kept_near(self):
        return self.start

    def ratio(self, rows, log_prob, old):
        return np.exp(log_prob - old.log_prob(self.steps["action"][rows]))

    def divergence(self, old, new):
        return old.kl(new)

    def value_cap(self):
        return self.config["vf_clip_param"] or np.inf

    def value_loss(self, squares):
        return np.minimum(squares, self.value_cap())

    def terms(self, network, rows):
        """Each sample's share of the loss and of the statistics."""
        x, actions = self.x[rows], self.steps["action"][rows]
        old, new = self.kept_near().policy(x), network.policy(x)
        log_prob = new.log_prob(actions)
        ratio = self.ratio(rows, log_prob, old)
        squares = (network.value(x) - self.targets[rows]) ** 2
        terms = {
            "ratio": ratio,
            "policy_loss": -self.policy_gain(log_prob, ratio, self.standard_advantages(rows)),
            "vf_loss": self.value_loss(squares),
            "vf_loss_unclipped": squares,
            "entropy": new.entropy(),
            "mean_kl_loss": self.divergence(old, new),
            "clip_fraction": abs(ratio - 1) > self.clip,
        }
        terms["total_loss"] = (
            terms["policy_loss"]
            + self.kl_coeff * terms["mean_kl_loss"]
            + self.config["vf_loss_coeff"] * terms["vf_loss"]
            - self.entropy_coeff * terms["entropy"]
        )
        return terms

    def slopes(self, weights, rows, name, directions):
        """The loss's derivative along each of `directions`, which change the tensor `name`."""
        moved = weights[name] + STEP * np.concatenate([directions, -directions])
        network = self.network(self.config, weights | {name: moved})
        ahead, behind = np.split(self.terms(network, rows)["total_loss"], 2)
        return (ahead - behind).mean(-1) / (2 * STEP)

    def gradient(self, weights, rows):
        gradient = {}
        for name, tensor in weights.items():
            axes = np.eye(tensor.size).reshape(-1, *tensor.shape)
            gradient[name] = self.slopes(weights, rows, name, axes).reshape(tensor.shape)
        return gradient

    def minibatch_size(self):
        return self.config["minibatch_size"] or len(self.samples)

    def minibatches(self):
        """As in RLlib all are full, and one that passes the end of an epoch enters the next."""
        count, size = len(self.samples), self.minibatch_size()
        number = math.ceil(count * self.config["num_epochs"] / size)
        order = shuffle.epochs(probe.SEED, self.number - 1, count, self.config["num_epochs"] + 1)
        return np.reshape(order[: number * size], (number, size))

    def minibatches_in_epoch(self):
        return math.ceil(len(self.samples) / self.minibatch_size())

    def gradient_scale(self, norm):
        return min(1, (self.config["grad_clip"] or np.inf) / norm)

    def adam_change(self, first, second, time):
        first, second = first / (1 - BETAS[0] ** time), second / (1 - BETAS[1] ** time)
        return -self.lr * first / (np.sqrt(second) + self.config["adam_epsilon"])

    def adapted_kl_coeff(self, kl):
        target = self.config["kl_target"]
        return self.kl_coeff * (1.5 if kl > 2 * target else 0.5 if kl < target / 2 else 1)

    def assess(self, weights, rows):
        """The terms, and each sample's distance from the nearest corner of the loss."""
        network = self.network(self.config, weights)
        terms = self.terms(network, rows)
        corners = [
            abs(terms["ratio"] - 1) - self.clip,
            np.sqrt(terms["vf_loss_unclipped"]) - np.sqrt(self.value_cap()),
        ]
        return terms | {"margin": abs(np.column_stack(corners + network.kinks)).min(-1)}

    def learn(self):
        """Sets `state` and `statistics` as lope names them, and `history` by minibatch."""
        weights = part(self.before, "model/")
        first = part(self.before, "optimizer/first_moment/")
        second = part(self.before, "optimizer/second_moment/")
        time = self.before["optimizer/steps"]
        history = []
        for rows in self.minibatches():
            gradient = self.gradient(weights, rows)
            norm = math.sqrt(sum((tensor**2).sum() for tensor in gradient.values()))
            history.append(self.assess(weights, rows) | {"norm": norm})
            time = time + 1
            for name, unclipped in gradient.items():
                clipped = unclipped * self.gradient_scale(norm)
                first[name] = BETAS[0] * first[name] + (1 - BETAS[0]) * clipped
                second[name] = BETAS[1] * second[name] + (1 - BETAS[1]) * clipped**2
                weights[name] = weights[name] + self.adam_change(first[name], second[name], time)
        self.history = {key: np.array([step[key] for step in history]) for key in history[0]}
        self.statistics = self.report()

        self.state = {"optimizer/steps": time}
        for name in weights:
            self.state[f"model/{name}"] = weights[name]
            self.state[f"optimizer/first_moment/{name}"] = first[name]
            self.state[f"optimizer/second_moment/{name}"] = second[name]
        if self.config["use_kl_loss"]:
            self.state["kl_coeff/value"] = self.statistics["curr_kl_coeff"]
        if self.config["observation_filter"] == "MeanStdFilter":
            seen = self.gather(self.earlier + self.samples)["observation"]
            self.state |= summary("observation_filter", seen)
        if self.config["normalize_rewards"]:
            self.state |= summary("return_filter", self.discounted_returns()[:, None])
        return self

    def report(self):
        """Losses are means over the last epoch's worth of minibatches, each before its step."""
        epoch = self.minibatches_in_epoch()
        means = {
            key: values[-epoch:].mean()
            for key, values in self.history.items()
            if key not in {"ratio", "margin", "norm"}
        }
        explained = 1 - (self.targets - self.values).var() / self.targets.var()
        return means | {
            "vf_explained_var": max(-1, explained),
            "gradients_default_optimizer_global_norm": self.history["norm"][-1],
            "default_optimizer_learning_rate": self.lr,
            "curr_clip_param": self.clip,
            "curr_entropy_coeff": self.entropy_coeff,
            "curr_kl_coeff": self.adapted_kl_coeff(means["mean_kl_loss"]),
        }
