"""Custom models by name."""

from typing import Any

from lope._objects import registered_models
from lope.errors import ConfigError

# RLlib's values of the keys that models commonly read. A run's own settings go on top of them.
MODEL_DEFAULTS: dict[str, Any] = {
    "fcnet_hiddens": [256, 256],
    "fcnet_activation": "tanh",
    "post_fcnet_hiddens": [],
    "post_fcnet_activation": "relu",
    "conv_filters": None,
    "conv_activation": "relu",
    "free_log_std": False,
    "no_final_linear": False,
    "vf_share_layers": True,
    "use_lstm": False,
    "max_seq_len": 20,
    "lstm_cell_size": 256,
    "custom_model": None,
    "custom_model_config": {},
}


class ModelCatalog:
    @staticmethod
    def register_custom_model(model_name: str, model_class: Any) -> None:
        """Lets `model.custom_model` name a class, a function that makes a module, or a module."""
        if not isinstance(model_name, str) or not callable(model_class):
            raise ConfigError(
                "register_custom_model takes a name and then a class, "
                f"not {model_name!r} and {model_class!r}"
            )
        registered_models[model_name] = model_class
