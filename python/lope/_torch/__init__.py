"""PyTorch modules as lope's models: see python/native/models.c and src/nn/custom.h."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from lope._host import Host
from lope._objects import is_name, search_working_folder
from lope.errors import ConfigError

if TYPE_CHECKING:
    from lope._torch.model import Model


def _find(host: Host, name: str) -> Any:
    if name in host.objects.models:
        return host.objects.models[name]
    if is_name(name):
        return host.objects.decode(name)
    module_name, _, path = name.partition(":")
    if not all(part.isidentifier() for part in f"{module_name}.{path}".split(".")):
        known = ", ".join(map(repr, host.objects.models)) or "none"
        raise ConfigError(
            f"model.custom_model {name!r} is not registered (registered: {known}): call "
            f"ModelCatalog.register_custom_model({name!r}, YourModel) first, or give module:Class"
        )
    search_working_folder()
    try:
        found = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(f"model.custom_model {name!r}: no module {error.name}") from None
    for attribute in path.split("."):
        if not hasattr(found, attribute):
            raise ConfigError(f"model.custom_model {name!r}: {module_name} has no {path}")
        found = getattr(found, attribute)
    return found


def create(
    host: Host,
    options: dict[str, Any],
    spaces: dict[str, Any],
    outputs: int,
    numbers: int,
    needs_value: bool,
    seed: int,
    device: str | None,
) -> "Model":
    """Takes the fields of a lope_model_request."""
    if importlib.util.find_spec("torch") is None:
        raise ConfigError("model.custom_model needs PyTorch: pip install torch")
    source = _find(host, options["model"]["custom_model"])

    from lope._envs.masks import option_counts, own_space
    from lope._envs.spaces import from_json
    from lope._torch.building import Request
    from lope._torch.model import Model

    own = own_space(spaces["observation"])
    choices = sum(option_counts(spaces["action"]))
    request = Request(
        model_config=host.objects.decode(options["model"]),
        observation_space=from_json(own),
        action_space=from_json(spaces["action"]),
        outputs=outputs,
        options=choices,
        numbers=numbers,
        needs_value=needs_value,
        seed=seed,
        unseen=0 if own is spaces["observation"] else choices,
    )
    threads = options.get("threads")
    return Model(host, source, request, device, threads if isinstance(threads, int) else None)
