"""The older path of lope.air.integrations.mlflow."""

from lope.air.integrations.mlflow import MLflowLoggerCallback

__all__ = ["MLflowLoggerCallback"]
