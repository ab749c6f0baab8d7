"""Custom PyTorch models. Importing this does not import PyTorch."""

from lope.models._loading import load_into
from lope.models.catalog import MODEL_DEFAULTS, ModelCatalog
from lope.models.modelv2 import ModelV2
from lope.models.torch.torch_modelv2 import TorchModelV2

__all__ = ["MODEL_DEFAULTS", "ModelCatalog", "ModelV2", "TorchModelV2", "load_into"]
