"""The older path of lope.air.integrations.wandb."""

from lope.air.integrations.wandb import WandbLoggerCallback

__all__ = ["WandbLoggerCallback"]
