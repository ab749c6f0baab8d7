"""cloudpickle, with tracebacks in the other process that still show the user's files and lines."""

import io
import linecache
import marshal
from types import CodeType
from typing import Any

import cloudpickle


def _load_code(marshalled: bytes, lines: list[str] | None) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    if lines:
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return code


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Both processes are the same Python. A notebook's cells exist only in its line cache."""
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        cached = linecache.cache.get(value.co_filename, (None,))
        lines = cached[2] if len(cached) > 1 and cached[1] is None else None
        return _load_code, (marshal.dumps(value), lines)


def dumps(value: Any) -> bytes:
    """For pickle.loads."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()
