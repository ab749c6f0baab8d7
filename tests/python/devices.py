"""The devices that the numerical tests run on. A back end joins them by being listed here."""

from dataclasses import dataclass

import pytest
from numpy._core._multiarray_umath import __cpu_features__ as features

# What each set needs. NumPy, not lope, says what this machine has.
INSTRUCTION_SETS = {
    "avx512": ["AVX512F", "AVX512DQ", "AVX512VL", "FMA3"],
    "avx2": ["AVX2", "FMA3"],
    "neon": ["ASIMD"],
    "plain": [],
}


@dataclass(frozen=True)
class Device:
    name: str  # for --device
    instruction_set: str = ""
    lacks_doubles: bool = False

    @property
    def environment(self):
        hidden = {"LOPE_OPENCL_NO_DOUBLES": "1"} if self.lacks_doubles else {}
        return {"LOPE_INSTRUCTION_SET": self.instruction_set, **hidden}

    def __str__(self):
        return self.instruction_set or self.name + ("-no-doubles" if self.lacks_doubles else "")


DEVICES = [
    Device("cpu", name)
    for name, needs in INSTRUCTION_SETS.items()
    if all(features.get(feature) for feature in needs)
]
OPENCL = Device("opencl:0")
OPENCL_WITHOUT_DOUBLES = Device("opencl:0", lacks_doubles=True)
DEVICES.append(OPENCL)

on_every_device = pytest.mark.parametrize("device", DEVICES, ids=str)
