"""lope.models and its helpers where PyTorch is not wanted."""

import subprocess
import sys

import pytest

from lope.algorithms.ppo import PPO
from lope.errors import ConfigError
from lope.models import ModelCatalog, ModelV2
from lope.utils.annotations import override
from lope.utils.framework import try_import_torch


def test_the_catalog_does_not_import_torch():
    script = "import sys; from lope.models import ModelCatalog; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_missing_torch_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert try_import_torch() == (None, None)
    with pytest.raises(ConfigError, match="needs PyTorch"):
        PPO(config={"model": {"custom_model": "mine"}}, env="CartPole-v1")


def test_swapped_arguments_and_misspelled_methods_are_refused():
    def value_funtion(self):
        pass

    with pytest.raises(ConfigError, match="a name and then a class"):
        ModelCatalog.register_custom_model(ModelV2, "mine")
    with pytest.raises(NameError, match="value_funtion"):
        override(ModelV2)(value_funtion)
