"""PPO's updates of models with memory, against float64 LSTMs and GRUs from their equations."""

import math

import numpy as np
import probe
import pytest
import shuffle
from devices import DEVICES, OPENCL
from probe import CONFIG, amend, gaussian
from reference_ppo import Network, Update
from test_ppo_update import KL, WHOLE, assert_agrees, first_state, is_clear, model

UNITS = 3
ROLES = ["policy", "value"]
STATE = 2 * UNITS  # of one role: the hidden state, and an LSTM's cell


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Remembering(Network):
    """A row of input ends in each role's stored state, its own number and its predecessor's."""

    def step(self, body, x, state):
        kind = "lstm" if self.model.get("use_lstm") else "gru"
        layer = f"{body}.{len(self.model['fcnet_hiddens'])}"
        hidden, cell = np.split(state, 2, axis=-1)

        def part(side, values):
            weight, bias = (self.weights[f"{layer}.{n}_{side}_l0"] for n in ["weight", "bias"])
            return values @ weight.swapaxes(-1, -2) + bias[..., None, :]

        seen, echo = np.broadcast_arrays(part("ih", x), part("hh", hidden))
        if kind == "lstm":
            let_in, forget, new, let_out = np.split(seen + echo, 4, axis=-1)
            cell = sigmoid(forget) * cell + sigmoid(let_in) * np.tanh(new)
            hidden = sigmoid(let_out) * np.tanh(cell)
        else:
            reset, update, _ = np.split(sigmoid(seen + echo), 3, axis=-1)
            new = np.tanh(seen[..., -UNITS:] + reset * echo[..., -UNITS:])
            hidden = (1 - update) * new + update * hidden
        return np.concatenate(np.broadcast_arrays(hidden, cell), axis=-1)

    def states(self, role, rows, length):
        """After each of the rows, which are sequences of that length."""
        body = "shared" if self.model["vf_share_layers"] else role
        rows, found = rows.reshape(-1, length, rows.shape[-1]), []
        for time in range(length):
            x, stored, links = np.split(rows[:, time], [-2 * STATE - 2, -2], axis=-1)
            state = np.split(stored, 2, axis=-1)[ROLES.index(role)]
            if time > 0:
                state = np.where(links[:, 1:] == rows[:, time - 1, -2:-1], found[-1], state)
            for layer in range(len(self.model["fcnet_hiddens"])):
                x = np.tanh(self.linear(f"{body}.{layer}", x))
            found.append(self.step(body, x, state))
        return np.stack(found, axis=-2).reshape(*found[0].shape[:-2], -1, STATE)

    def output(self, role, x):
        length = self.model["max_seq_len"]
        states = self.states(role, x, 1 if len(x) % length else length)
        return self.linear(f"{role}_head", states[..., :UNITS])


class RecurrentUpdate(Update):
    network = Remembering

    def __init__(self, run, number, before, carried):
        """`carried` has each copy's state, and is brought to the end of this rollout."""
        self.carried, self.following = carried, None
        super().__init__(run, number, before)

    def actor(self):
        return self.start

    def stacked(self, copy, step, frames):
        log = self.run.logs[copy]
        ages = range(frames)[::-1]
        return [log.observation[step - age] * (age <= log.elapsed[step]) for age in ages]

    def filtered(self, observations):
        """Called for the samples' own observations, and then for those that follow them."""
        if self.following is not None:
            return self.following
        frames, x, following = self.config["model"].get("num_framestacks", 1), [], []
        place = {sample: index for index, sample in enumerate(self.samples)}
        for (copy, step), record in zip(self.samples, self.steps, strict=True):
            raw = [*self.stacked(copy, step, frames), record["following"]]
            seen = super().filtered(np.array(raw))
            is_first = record["elapsed"] == 0
            state = np.zeros(2 * STATE) if is_first else self.carried[copy]
            links = [place[copy, step], -1 if is_first else place.get((copy, step - 1), -1)]
            x.append(np.concatenate([seen[:-1].ravel(), state, links]))
            after = [self.actor().states(role, x[-1][None], 1)[0] for role in ROLES]
            self.carried[copy] = np.concatenate(after)
            following.append(np.concatenate([seen[1:].ravel(), *after, [-2, -1]]))
        self.following = np.array(following)
        return np.array(x)

    def sequences(self):
        """Each copy's samples in turn, cut into equal lengths. The last wraps round."""
        order = sorted(range(len(self.samples)), key=self.samples.__getitem__)
        length = self.config["model"]["max_seq_len"]
        return np.resize(order, (math.ceil(len(order) / length), length))

    def minibatches(self):
        sequences, epochs = self.sequences(), self.config["num_epochs"]
        size = (self.config["minibatch_size"] or sequences.size) // sequences.shape[1]
        number = math.ceil(len(sequences) * epochs / size)
        order = shuffle.epochs(probe.SEED, self.number - 1, len(sequences), epochs + size)
        return sequences[order[: number * size]].reshape(number, -1)

    def minibatches_in_epoch(self):
        return math.ceil(self.sequences().size / self.minibatches().shape[1])


def remembering(kind, hiddens, length, **more):
    return model(hiddens, "tanh", lstm_cell_size=UNITS, max_seq_len=length, **{kind: True}, **more)


CASES = {
    "lstm": {"model": remembering("use_lstm", [4], 4), "threads": 2, **KL},
    "gru with frames": {
        "model": remembering("use_gru", [], 7, shared=True, num_framestacks=3),
        "env_config": gaussian(2),
        "threads": 2,
        **WHOLE,
    },
    "a short batch": {
        "model": remembering("use_lstm", [], 9, shared=True),
        "num_envs_per_env_runner": 2,
        "train_batch_size": 20,
        "minibatch_size": 20,
    },
}


@pytest.mark.parametrize("device", [DEVICES[0], OPENCL], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_recurrent_updates_agree_with_the_reference(lope, tmp_path, case, device):
    config = amend(CONFIG, CASES[case])
    run = probe.train(lope, tmp_path / "a", device, config, 2)
    states, carried = [first_state(lope, tmp_path / "b", device, config), run.state(1)], {}
    updates = [
        RecurrentUpdate(run, i + 1, state, carried).learn() for i, state in enumerate(states)
    ]
    assert any(map(is_clear, updates))
    for update in filter(is_clear, updates):
        assert_agrees(update)
