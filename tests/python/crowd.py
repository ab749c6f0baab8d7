"""What the log of tests/plugins/crowd.c implies for PPO, worked out from the definitions."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

AGENTS = ["ant", "bee", "cow"]


@dataclass
class Move:
    """One action. Times are in its copy's steps."""

    seen: np.ndarray  # its agent's features, and then each seat's
    reward: float = 0.0
    settled_at: int | None = None  # when its agent was next due, or left
    next_seen: np.ndarray | None = None  # None once it is terminated
    following: "Move | None" = None


@dataclass
class Copy:
    moves: dict = field(default_factory=lambda: defaultdict(list))  # by agent
    episodes: list = field(default_factory=list)  # (time, length, {agent: return})
    time: int = 0
    began: int = 0
    latest: dict = field(default_factory=dict)  # of those present: the last move, or None
    returns: dict = field(default_factory=dict)

    def take(self, call, shared, over, cut_short, turns):
        self.time += call == "step"
        turns = dict(zip(AGENTS, turns, strict=True))
        endings = {}
        for agent, move in self.latest.items():
            _, _, reward, terminated, truncated, _ = turns[agent]
            self.returns[agent] += reward + shared
            if move:
                move.reward += reward + shared
            if terminated or truncated or over or cut_short:
                endings[agent] = "ended" if terminated or (over and not truncated) else "cut"
        before = [agent for agent in self.latest if endings.get(agent) != "ended"]
        for agent, ending in endings.items():
            if move := self.latest.pop(agent):
                move.settled_at = self.time
                move.next_seen = view(agent, turns, before) if ending == "cut" else None
        if over or cut_short:
            self.episodes.append((self.time, self.time - self.began, self.returns))
            self.began, self.returns = self.time, {}
            return
        present = [agent for agent in AGENTS if any(turns[agent][:2]) and agent not in endings]
        for agent in present:
            self.returns.setdefault(agent, 0.0)
            last = self.latest.setdefault(agent, None)
            if turns[agent][1]:
                move = self.latest[agent] = Move(view(agent, turns, present))
                self.moves[agent].append(move)
                if last:
                    last.settled_at, last.next_seen, last.following = self.time, move.seen, move


def view(agent, turns, present):
    seats = [turns[other][-1] if other in present else [0] * 3 for other in AGENTS]
    return np.concatenate([turns[agent][-1], *seats])


def read(log):
    copies = defaultdict(Copy)
    for line in log.read_text().splitlines():
        number, *event = json.loads(line)
        copies[number].take(*event)
    return list(copies.values())


def advantages(copies, agents, rollout, steps, value, gamma, decay):
    """Of the moves that were settled in one rollout, however long ago they were made."""

    def is_learned(move):
        return move and move.settled_at is not None and (move.settled_at - 1) // steps == rollout

    def advantage(move):
        onward = 0 if move.next_seen is None else value(move.next_seen)
        later = advantage(move.following) if is_learned(move.following) else 0
        return move.reward + gamma * onward - value(move.seen) + gamma * decay * later

    moves = [move for copy in copies for agent in agents for move in copy.moves[agent]]
    return np.array([advantage(move) for move in moves if is_learned(move)])
