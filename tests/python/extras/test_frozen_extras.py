"""The parts of the public surface and of format 1 that need PyTorch or Optuna."""

import surface
from format_1 import HOME, copy_of
from runs import bits

from lope.algorithms import Algorithm


def test_the_modules_that_need_extras():
    modules = surface.public_modules(need_extras=True)
    surface.hold("python-extras", surface.python_names(modules))


def test_a_converted_model_gives_up_all_its_state_and_trains_on(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HOME)
    folder = copy_of("converted", tmp_path)
    with Algorithm.from_checkpoint(folder, trust=True) as algorithm:
        assert bits(folder).items() <= bits(algorithm.save_to_path(tmp_path / "again")).items()
        assert algorithm.train()["training_iteration"] == 9
