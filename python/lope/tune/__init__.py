"""Hyperparameter tuning, with Tune's names. docs/python-tuning.md describes it."""

from lope._aliases import lookup_for as _lookup_for
from lope.agents._tune import run
from lope.errors import TrialError as TuneError
from lope.tune import logger, registry, schedulers, search, stopper
from lope.tune._config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from lope.tune._wrappers import PlacementGroupFactory, with_parameters, with_resources
from lope.tune.analysis import ExperimentAnalysis
from lope.tune.callback import Callback
from lope.tune.checkpoint import Checkpoint
from lope.tune.progress_reporter import CLIReporter, JupyterNotebookReporter
from lope.tune.registry import register_env, register_trainable
from lope.tune.result_grid import Result, ResultGrid
from lope.tune.search.sample import (
    choice,
    grid_search,
    lograndint,
    loguniform,
    qlograndint,
    qloguniform,
    qrandint,
    qrandn,
    quniform,
    randint,
    randn,
    repeat,
    sample_from,
    uniform,
)
from lope.tune.session import get_checkpoint, get_context, report
from lope.tune.stopper import Stopper
from lope.tune.trainable import Trainable
from lope.tune.tuner import Tuner

__all__ = [
    "CLIReporter",
    "Callback",
    "Checkpoint",
    "CheckpointConfig",
    "ExperimentAnalysis",
    "FailureConfig",
    "JupyterNotebookReporter",
    "PlacementGroupFactory",
    "Result",
    "ResultGrid",
    "RunConfig",
    "Stopper",
    "Trainable",
    "TuneConfig",
    "TuneError",
    "Tuner",
    "choice",
    "get_checkpoint",
    "get_context",
    "grid_search",
    "logger",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "register_env",
    "register_trainable",
    "registry",
    "repeat",
    "report",
    "run",
    "sample_from",
    "schedulers",
    "search",
    "stopper",
    "uniform",
    "with_parameters",
    "with_resources",
]

globals()["__getattr__"] = _lookup_for(__name__)  # so written that type checkers still see typos
