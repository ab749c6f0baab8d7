"""A2C, IMPALA and APPO in float64, as changes to the PPO of reference_ppo.py.

V-trace is the sum in equation 1 of Espeholt et al. (2018), with the lambda of their remark 2. The
losses are RLlib's. The behaviour of IMPALA and APPO is that of a run's first weights.
"""

import numpy as np
from reference_ppo import Update, part


class A2CUpdate(Update):
    left_out = ("vf_loss_unclipped", "mean_kl_loss", "clip_fraction", "curr_clip", "curr_kl")

    def standard_advantages(self, rows):
        if self.config["normalize_advantages"]:
            return super().standard_advantages(rows)
        return self.advantages[rows]

    def value_loss(self, squares):
        return squares / 2

    def policy_gain(self, log_prob, ratio, advantages):
        return log_prob * advantages

    def report(self):
        return {k: v for k, v in super().report().items() if not k.startswith(self.left_out)}


class ImpalaUpdate(A2CUpdate):
    def __init__(self, run, number, before, *more):
        self.behaviour = self.network(run.config, part(run.state(0), "model/"))
        super().__init__(run, number, before, *more)

    def over_batch(self, function):
        """For each sample, what `function` gives for rows of inputs and their actions."""
        return function(self.x, self.steps["action"])

    def behaviour_log_probs(self):
        return self.behaviour.policy(self.x).log_prob(self.steps["action"])

    def corrected_towards(self):
        return self.start

    def weights_of(self, ratios):
        """Those of the temporal differences, of the trace and of the advantages."""
        caps = [self.config[f"vtrace_clip_{name}_threshold"] for name in ["rho", "pg_rho"]]
        return [np.minimum(ratios, cap or np.inf) for cap in [caps[0], 1, caps[1]]]

    def estimate(self):
        gamma, decay = self.config["gamma"], self.config["gamma"] * self.config["lambda"]
        network = self.corrected_towards()
        self.log_probs = self.over_batch(lambda x, actions: network.policy(x).log_prob(actions))
        self.ratios = np.exp(self.log_probs - self.behaviour_log_probs())
        rho, trace, advantage_rho = (
            self.weights_of(self.ratios) if self.config["vtrace"] else np.ones((3, len(self.x)))
        )

        values, last = self.over_batch(lambda x, _: self.start.value(x)), self.ends_sum()
        place = {sample: index for index, sample in enumerate(self.samples)}
        after = [None if last[i] else place.get((c, s + 1)) for (c, s), i in place.items()]
        cut = self.has_future() * self.start.value(self.filtered(self.steps["following"]))
        following = np.array([cut[i] if at is None else values[at] for i, at in enumerate(after)])
        errors = self.rewards() + gamma * following - values

        targets = values.copy()
        for index in range(len(values)):
            at, product = index, 1
            while at is not None:
                targets[index] += product * rho[at] * errors[at]
                at, product = after[at], product * decay * trace[at]
        later = np.array([0 if at is None else targets[at] - values[at] for at in after])
        return values, advantage_rho * (errors + decay * later), targets

    def report(self):
        means = super().report() | {"importance_ratio_mean": self.ratios.mean()}
        return means | self.own_names(means, self.minibatches().shape[1])

    def own_names(self, means, rows):
        policy, value = means["policy_loss"], means["vf_loss"]
        sums = {"pi_loss": rows * policy, "vf_loss": rows * value}
        return sums | {"mean_pi_loss": policy, "mean_vf_loss": value}


class AppoUpdate(ImpalaUpdate):
    left_out = ("vf_loss_unclipped",)
    policy_gain = Update.policy_gain

    def corrected_towards(self):
        return self.network(self.config, part(self.before, "target/"))

    def kept_near(self):
        return self.corrected_towards()

    def worker_weights(self, rows):
        return np.minimum(1 / self.ratios[rows], self.config["target_worker_clipping"])

    def ratio(self, rows, log_prob, old):
        return self.worker_weights(rows) * np.exp(log_prob - self.behaviour_log_probs()[rows])

    def own_names(self, means, rows):
        return {}

    def learn(self):
        super().learn()
        follows = self.number % self.config["target_network_update_freq"] == 0
        for name, old in part(self.before, "target/").items():
            gap = self.state[f"model/{name}"] - old
            self.state[f"target/{name}"] = old + follows * self.config["tau"] * gap
        return self
