"""Logging an experiment to Weights & Biases."""

import inspect
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from lope._checkpoints import PathLike
from lope._tuning import driver
from lope.air.integrations._courier import Config, Ending, News, Note, Report, iteration_of
from lope.air.integrations._tracker import (
    Tracker,
    experiment_of,
    numbers_in,
    require_package,
    run_name,
)
from lope.errors import ConfigError

__all__ = ["WandbLoggerCallback"]

_EXIT_CODES = {"finished": 0, "failed": 1, "interrupted": 255}
# The script's terminal is no one trial's output, and holds lope's live view.
_SETTINGS = {"console": "off", "silent": True}
_SET_BY_TRIAL = ("id", "reinit", "resume")


class _Run:
    def __init__(self, logger: "WandbLoggerCallback", news: News, note: Note) -> None:
        self._logger, self._folder = logger, news.folder
        self._config = self._shown(news.earliest_config)
        self._uploaded: set[str] = set()
        self.id = note.run or secrets.token_hex(8)
        arguments: dict[str, Any] = {
            "name": run_name(news.folder),
            "group": experiment_of(news.folder),
            "dir": os.environ.get("WANDB_DIR") or os.path.dirname(news.folder),
        }
        arguments |= logger._arguments
        self._run = logger._wandb.init(
            **arguments | {"config": self._config},
            id=self.id,
            resume="allow" if note.run else None,
            reinit="create_new",
        )
        # Only a server knows what a run that was killed has.
        is_online = not (self._run.offline or self._run.disabled)
        self.iteration = max(self._run.step - 1, 0) if is_online else note.iteration

    def _shown(self, config: Config) -> Config:
        own = {"trial_id": os.path.basename(self._folder)} | config
        return _without(own, self._logger.excludes) | dict(self._logger.kwargs.get("config") or {})

    def configure(self, config: Config) -> None:
        if (shown := self._shown(config)) != self._config:
            self._run.config.update(shown, allow_val_change=True)
            self._config = shown

    def log(self, reports: list[Report]) -> None:
        excludes = self._logger.excludes
        for row, config in reports:
            if row.get("checkpoint"):
                self._upload(os.path.join(self._folder, row["checkpoint"]))
            if config and self._logger.log_config:
                row = row | {"config": _without(config, excludes)}  # noqa: PLW2901
            self._run.log(numbers_in(_without(row, excludes)), iteration_of(row), commit=True)
            self.iteration = iteration_of(row)

    def _upload(self, checkpoint: str) -> None:
        name = os.path.basename(checkpoint)
        if not self._logger.upload_checkpoints or name in self._uploaded:
            return
        label = re.sub(r"[^\w.-]", "_", run_name(self._folder), flags=re.ASCII)[-100:]
        artifact = self._logger._wandb.Artifact(f"checkpoint_{label}", type="model")
        try:
            artifact.add_dir(checkpoint)
        except (OSError, ValueError):
            if os.path.isdir(checkpoint):
                raise
        if os.path.isdir(checkpoint):  # or num_to_keep has removed it meanwhile
            self._run.log_artifact(artifact, aliases=[name])
        self._uploaded.add(name)

    def end(self, ending: Ending) -> None:
        if ending == "finished" and self._logger.upload_checkpoints:
            for checkpoint, _ in driver.checkpoints(self._folder)[-1:]:
                self._upload(checkpoint)
        self._run.finish(exit_code=_EXIT_CODES[ending])


def _without(section: Mapping[str, Any], paths: list[str], prefix: str = "") -> dict[str, Any]:
    return {
        key: _without(value, paths, f"{prefix}{key}/") if isinstance(value, dict) else value
        for key, value in section.items()
        if not any(f"{prefix}{key}/".startswith(f"{path}/") for path in paths)
    }


class WandbLoggerCallback(Tracker):
    """Makes a W&B run of each trial. Further arguments go to wandb.init. See docs/watching.md."""

    _service = "Weights & Biases"

    def __init__(
        self,
        project: str | None = None,
        group: str | None = None,
        api_key_file: PathLike | None = None,
        api_key: str | None = None,
        excludes: Iterable[str] | None = None,
        log_config: bool = False,
        upload_checkpoints: bool = False,
        save_checkpoints: bool = False,
        upload_timeout: float = 1800,
        video_kwargs: Mapping[str, Any] | None = None,
        image_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if video_kwargs or image_kwargs:
            raise ConfigError("lope's results hold no media, so leave out video_ and image_kwargs")
        if api_key and api_key_file:
            raise ConfigError("give api_key or api_key_file, not both")
        self.project, self.group, self.kwargs = project, group, kwargs
        self.api_key_file, self.api_key = api_key_file, api_key
        self.excludes = [excludes] if isinstance(excludes, str) else list(excludes or ())
        self.log_config = log_config
        self.upload_checkpoints = upload_checkpoints or save_checkpoints
        self._timeout = upload_timeout

    def _connect(self) -> str:
        self._wandb = require_package("wandb")
        for key in self.kwargs:
            if key in _SET_BY_TRIAL:
                raise ConfigError(f"lope sets {key} for each trial's run, so leave it out")
            if key not in inspect.signature(self._wandb.init).parameters:
                raise ConfigError(f"neither WandbLoggerCallback nor wandb.init takes {key}")
        project = self.project or _variable("WANDB_PROJECT_NAME", "WANDB_PROJECT")
        if not project:
            raise ConfigError("WandbLoggerCallback needs a project, or WANDB_PROJECT to be set")
        given = self.kwargs.get("settings") or {}
        if not isinstance(given, Mapping):
            given = {key: getattr(given, key) for key in given.model_fields_set}
        settings = _SETTINGS | dict(given)
        session = self._wandb.setup()  # now, so that at exit it outlives the courier
        mode = self.kwargs.get("mode") or settings.get("mode") or session.settings.mode
        if mode in ("online", "run"):
            settings |= self._credentials()
        self._wandb.Settings(**settings | {"mode": mode, "project": project})  # checks them
        self._arguments = self.kwargs | {"project": project, "settings": settings}
        if group := self.group or _variable("WANDB_GROUP_NAME", "WANDB_RUN_GROUP"):
            self._arguments["group"] = group
        return f"{mode} {self.kwargs.get('entity')} {project}"

    def _credentials(self) -> dict[str, str]:
        """Asked for now, since a prompt on another thread would go unseen."""
        if self.api_key_file:
            with open(os.path.expanduser(self.api_key_file)) as file:
                return {"api_key": file.readline().strip()}
        if self.api_key:
            return {"api_key": self.api_key}
        if not (self._wandb.run or self._wandb.login(verify=False, prompt=False)):
            raise ConfigError(
                "Weights & Biases needs a key: run `wandb login`, give api_key or api_key_file, "
                'or log to files with mode="offline"'
            )
        return {}

    def _open_run(self, news: News, note: Note) -> _Run:
        return _Run(self, news, note)


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
