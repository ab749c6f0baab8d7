"""The parts of the public surface and of format 1 that need PyTorch."""

import surface
from format_1 import HOME, copy_of
from runs import bits

from lope.algorithms import Algorithm


def test_the_modules_for_models():
    modules = [name for name in surface.public_modules() if surface.NEEDS_TORCH in name]
    surface.hold("python-torch", surface.python_names(modules))


def test_a_converted_model_gives_up_all_its_state_and_trains_on(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HOME)
    folder = copy_of("converted", tmp_path)
    with Algorithm.from_checkpoint(folder, trust=True) as algorithm:
        assert bits(folder).items() <= bits(algorithm.save_to_path(tmp_path / "again")).items()
        assert algorithm.train()["training_iteration"] == 9
