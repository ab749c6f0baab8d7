"""For `config.rl_module(model_config=DefaultModelConfig(...))`."""

from typing import Any


class DefaultModelConfig(dict[str, Any]):
    """The keys of `model`, by keyword. Those left out have lope's defaults."""
