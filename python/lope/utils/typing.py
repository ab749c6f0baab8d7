"""RLlib's names for types, for annotations."""

from typing import Any, TypeAlias

TensorType: TypeAlias = Any
TensorStructType: TypeAlias = Any
ModelConfigDict: TypeAlias = dict[str, Any]
ModelInputDict: TypeAlias = dict[str, Any]
ModelWeights: TypeAlias = dict[str, Any]
AlgorithmConfigDict: TypeAlias = dict[str, Any]
EnvConfigDict: TypeAlias = dict[str, Any]
ResultDict: TypeAlias = dict[str, Any]
AgentID: TypeAlias = Any
MultiAgentDict: TypeAlias = dict[Any, Any]
PolicyID: TypeAlias = str
