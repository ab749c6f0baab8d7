"""The C API's predictor, through the shared library."""

import contextlib
import ctypes
import json
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint64, c_void_p

import gymnasium
import numpy as np

from lope import Policy


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 1024))


class Sizes(ctypes.Structure):
    _fields_ = tuple((name, c_size_t) for name in ("observation", "state", "action"))


class RefusalError(Exception):
    pass


def leaves_of(value):
    if isinstance(value, dict | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [leaf for member in members for leaf in leaves_of(member)]
    return [value]


class Predictor:
    """Knows of a row only what lope_predictor_spaces says."""

    def __init__(self, library, path, policy):
        self.library, self.handle = library, c_void_p()
        self.call("open", bytes(path), policy and policy.encode(), byref(self.handle))
        self.sizes = library.lope_predictor_sizes(self.handle)
        self.spaces = json.loads(library.lope_predictor_spaces(self.handle))

    def call(self, name, *arguments):
        error = Error()
        if getattr(self.library, f"lope_predictor_{name}")(*arguments, byref(error)):
            raise RefusalError(error.message.decode())

    def pack(self, role, values):
        rows = np.zeros((len(values), self.spaces[role]["size"]), np.uint8)
        for row, value in zip(rows, values, strict=True):
            for leaf, given in zip(self.spaces[role]["leaves"], leaves_of(value), strict=True):
                assert list(np.shape(given)) == leaf["shape"]
                data = np.ravel(given).astype("u1" if leaf["kind"] == "bytes" else "f4").view("u1")
                row[leaf["offset"] :][: data.size] = data
        return rows.view("f4")

    def act(self, observations, states=None, seed=None):
        actions = np.empty((len(observations), self.sizes.action // 4), "f4")
        arrays = [self.pack("observation", observations), states, actions]
        pairs = [(None, 0) if each is None else (each.ctypes.data, each.nbytes) for each in arrays]
        drawn = None if seed is None else byref(c_uint64(seed))
        self.call("act", self.handle, *(each for pair in pairs for each in pair), drawn)
        return actions


@contextlib.contextmanager
def predictors(build_dir):
    """Gives a function that opens one."""
    library, opened = ctypes.CDLL(build_dir / "liblope.so"), []
    library.lope_predictor_sizes.restype = Sizes
    library.lope_predictor_spaces.restype = c_char_p
    arrays = [c_void_p, c_size_t] * 3
    library.lope_predictor_act.argtypes = [c_void_p, *arrays, POINTER(c_uint64), POINTER(Error)]

    def open_one(path, policy=None):
        opened.append(Predictor(library, path, policy))
        return opened[-1]

    yield open_one
    for each in opened:
        library.lope_predictor_destroy(each.handle)


def assert_acts_as_python_does(own, path, name, draw, rows=(1, 7, 1, 2)):
    """Over several steps, so that the states count too."""
    for count in rows:
        states = np.zeros((count, own.sizes.state // 4), "f4")
        kept = [states.copy()]
        for seed in (None, 2**63 + 5, None):
            seen, policy = [draw() for _ in range(count)], Policy.load(path, name, seed=seed or 0)
            batch = seen if isinstance(seen[0], dict | tuple) else np.array(seen)
            taken = policy.act(batch, seed is not None, state=kept)
            each = gymnasium.vector.utils.iterate(
                gymnasium.vector.utils.batch_space(policy.action_space, count), taken
            )
            np.testing.assert_array_equal(own.act(seen, states, seed), own.pack("action", [*each]))
            assert states.tobytes() == kept[0].tobytes()
