"""Atari games, through ale-py's threaded vector environment, which also does the preprocessing."""

import difflib
import os
import re
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from lope._envs.arrays import LIFE_LOST, TERMINATED, TRUNCATED, Arrays
from lope._envs.spaces import Rows
from lope._envs.vectors import Mask, Vector
from lope.errors import ConfigError

_ID = re.compile(r"(?:ale_py:)?(?:ALE/(\w+)-v5|(\w+?)(NoFrameskip|Deterministic|)-v([04]))")
# The games with ids such as Pong-v4, which say nothing else of being Atari's.
_FIRST_GAMES = """
    Adventure AirRaid Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider
    Berzerk Bowling Boxing Breakout Carnival Centipede ChopperCommand CrazyClimber Defender
    DemonAttack DoubleDunk ElevatorAction Enduro FishingDerby Freeway Frostbite Gopher Gravitar Hero
    IceHockey Jamesbond JourneyEscape Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman
    NameThisGame Phoenix Pitfall Pong Pooyan PrivateEye Qbert Riverraid RoadRunner Robotank Seaquest
    Skiing Solaris SpaceInvaders StarGunner Tennis TimePilot Tutankham UpNDown Venture VideoPinball
    WizardOfWor YarsRevenge Zaxxon
"""
_FOR_TWO_PLAYERS = {"combat", "joust", "maze_craze", "warlords"}


class Settings(NamedTuple):
    """The keys of env_config, as Gymnasium's Atari environments and wrappers name them."""

    frameskip: int  # the id's own
    repeat_action_probability: float
    frame_skip: int = 0  # on top of that; 0: 4 if the id skips none, and else 1
    screen_size: int = 84
    stack_num: int = 4
    noop_max: int = 30
    use_fire_reset: bool = True
    terminal_on_life_loss: bool = True
    full_action_space: bool = False
    max_num_frames_per_episode: int = 108_000
    num_threads: int = 0  # 0: the run's threads, shared between its runners

    @property
    def frames_a_step(self) -> int:
        return self.frameskip * (self.frame_skip or (4 if self.frameskip == 1 else 1))


_RANGES = {
    "frameskip": (1, 100),
    "repeat_action_probability": (0, 1),
    "frame_skip": (1, 100),
    "screen_size": (8, 210),
    "stack_num": (1, 64),
    "noop_max": (0, 1000),
    "max_num_frames_per_episode": (1, 2**31 - 1),
    "num_threads": (1, 4096),
}


def _check(name: str, key: str, value: object) -> None:
    if key not in Settings._fields:
        raise ConfigError(
            f"{name} does not take env_config.{key}. Allowed: {', '.join(Settings._fields)}"
        )
    kind = Settings.__annotations__[key]
    if kind is bool:
        fits, allowed = isinstance(value, bool), "true or false"
    else:
        least, most = _RANGES[key]
        fits = isinstance(value, int | float) and type(value) in (int, kind)
        fits = fits and isinstance(value, int | float) and least <= value <= most
        allowed = f"a {'whole ' if kind is int else ''}number from {least} to {most}"
    if not fits:
        raise ConfigError(f"env_config.{key} is {value!r}. Allowed for {name}: {allowed}")


class Consoles(VectorWrapper):
    """Rewards are unclipped, and an episode is a whole game."""

    def __init__(self, env: VectorEnv[Any, Any, Any], notes_lost_lives: bool) -> None:
        super().__init__(env)
        self.notes_lost_lives = notes_lost_lives
        self.lives = np.zeros(env.num_envs, np.int32)

    def reset(self, **arguments: Any) -> Any:
        observations, info = self.env.reset(**arguments)
        self.lives = info["lives"]
        return observations, info


class Game(NamedTuple):
    name: str
    rom: str
    defaults: Settings
    remark: str = ""

    def settings(self, config: dict[str, Any]) -> Settings:
        for key, value in config.items():
            _check(self.name, key, value)
        return self.defaults._replace(**config)

    def describe(self, config: dict[str, Any]) -> str:
        chosen = self.settings(config)
        sticky, side = chosen.repeat_action_probability, chosen.screen_size
        return (
            f"{self.name}: {chosen.frames_a_step} frames a step"
            f"{'' if 'frameskip' in config else self.remark}, "
            f"{f'actions stick with probability {sticky:g}' if sticky else 'no sticky actions'}, "
            f"a stack of {chosen.stack_num} grey {side}x{side} screens. Returns are whole games' "
            "unclipped scores."
        )

    def make(
        self, config: dict[str, Any], copies: int, options: dict[str, Any], **screen: Any
    ) -> Consoles:
        """`screen` changes only what is observed."""
        from ale_py.vector_env import AtariVectorEnv

        chosen, threads = self.settings(config), options.get("threads")
        cores = threads if isinstance(threads, int) else len(os.sched_getaffinity(0))
        share = max(1, cores // max(1, options["num_env_runners"]))
        side = chosen.screen_size
        screen = {"img_height": side, "img_width": side, "stack_num": chosen.stack_num} | screen
        env = AtariVectorEnv(
            self.rom,
            copies,
            num_threads=min(copies, chosen.num_threads or share),
            max_num_frames_per_episode=chosen.max_num_frames_per_episode,
            repeat_action_probability=chosen.repeat_action_probability,
            full_action_space=chosen.full_action_space,
            autoreset_mode=AutoresetMode.SAME_STEP,
            frameskip=chosen.frames_a_step,
            maxpool=chosen.frames_a_step > 1,
            noop_max=chosen.noop_max,
            reward_clipping=False,
            use_fire_reset=chosen.use_fire_reset,
            **screen,
        )
        return Consoles(env, chosen.terminal_on_life_loss)


def _rom_of(env: str, title: str) -> str:
    try:
        from ale_py import roms
    except ModuleNotFoundError as error:
        if error.name != "ale_py":
            raise
        raise ConfigError(
            f"{env} is an Atari game, which needs ale-py: pip install 'lope[atari]'"
        ) from None
    known = {
        rom.title().replace("_", ""): rom
        for rom in roms.get_all_rom_ids()
        if rom not in _FOR_TWO_PLAYERS
    }
    if title not in known:
        nearest = difflib.get_close_matches(title, known, n=1)
        hint = f"; the nearest is {env.replace(title, nearest[0])}" if nearest else ""
        raise ConfigError(f"ale-py has no game for {env}{hint}")
    return str(known[title])


def find(env: str) -> Game | None:
    """None unless it is an Atari id, of today or retired, that the user has not registered."""
    match, spec = _ID.fullmatch(env), gymnasium.registry.get(env)
    if not match or (spec and not str(spec.entry_point).startswith("ale_py.")):
        return None
    current, title, variant, version = match.groups()
    if current:
        return Game(env, _rom_of(env, current), Settings(4, 0.25))
    if not variant and title not in _FIRST_GAMES.split():
        return None
    rom, sticky = _rom_of(env, title), 0.25 if version == "0" else 0.0
    if variant == "NoFrameskip":
        return Game(env, rom, Settings(1, sticky))
    if variant:  # at 4, the lasers of Space Invaders blink out of sight
        return Game(env, rom, Settings(3 if title == "SpaceInvaders" else 4, sticky))
    return Game(env, rom, Settings(3, sticky), " (the mean of this id's random 2 to 4)")


class Arcade(Vector):
    """Each screen is copied once, from ale-py's array to the batch's."""

    def __init__(self, env: Consoles, name: str, first: int, rows: Rows, arrays: Arrays) -> None:
        super().__init__(env, name, first, rows, arrays)
        self._seen = arrays.observations

    def _take_step(self, is_playing: Mask) -> Mask:
        arrays, consoles = self.arrays, self._env
        actions = arrays.actions[:, 0].astype(np.int32)
        screens, rewards, terminated, truncated, info = consoles.env.step(actions)
        self.rows.pack_observations(screens, arrays.observations, info)
        arrays.rewards[:] = rewards
        endings = TERMINATED * terminated | TRUNCATED * truncated
        ended: Mask = endings != 0
        if consoles.notes_lost_lives:
            endings[~ended & (info["lives"] < consoles.lives)] = LIFE_LOST
        consoles.lives = info["lives"]
        arrays.endings[:] = endings
        if ended.any():
            self.rows.pack_observations(info["final_obs"], arrays.final_observations, info)
        return ended
