"""The other paths under which scripts import things."""

import importlib.util

import pytest

from lope import _aliases, tune
from lope.algorithms.ppo import PPO


def test_an_older_path_gives_the_very_same_object():
    from lope.air.config import RunConfig
    from lope.tune.suggest import ConcurrencyLimiter
    from lope.tune.suggest.basic_variant import BasicVariantGenerator

    from lope.tune import Analysis

    assert (RunConfig, Analysis) == (tune.RunConfig, tune.ExperimentAnalysis)
    assert ConcurrencyLimiter is tune.search.ConcurrencyLimiter
    assert BasicVariantGenerator is tune.search.BasicVariantGenerator
    assert tune.sample.uniform is tune.uniform
    assert tune.registry.get_trainable_cls("PPO") is PPO


def test_every_alias_leads_somewhere():
    for module, meaning in (_aliases._MODULES | _aliases._NAMES).items():
        imported = importlib.import_module(f"lope.{module}")
        if isinstance(meaning, str):
            assert importlib.util.find_spec(f"lope.{meaning}")
        else:
            assert all(callable(getattr(imported, name)) for name in meaning)


def test_an_unknown_name_is_still_an_import_error():
    with pytest.raises(ImportError, match="Missing"):
        from lope.tune.suggest import Missing  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("lope.tune.suggest.missing")
    assert not hasattr(tune, "missing")


def test_a_function_learns_its_trial_in_the_older_way(tmp_path):
    analysis = tune.run(
        lambda config: {"id": tune.get_trial_id(), "file": tune.get_trial_dir() + "model"},
        storage_path=tmp_path,
    )
    assert analysis.best_result["id"] == "t0000"
    assert analysis.best_result["file"] == f"{analysis.best_logdir}/model"
