"""Accepted, with no effect: lope shows its own table."""

from typing import Any


class CLIReporter:
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        pass

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        pass

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        pass


JupyterNotebookReporter = CLIReporter
