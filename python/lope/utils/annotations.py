"""Decorators for methods."""

from collections.abc import Callable
from typing import TypeVar

_Method = TypeVar("_Method", bound=Callable[..., object])


def override(parent_cls: type) -> Callable[[_Method], _Method]:
    """Marks a method as replacing one of `parent_cls`, and raises NameError if there is none."""

    def check(method: _Method) -> _Method:
        if not hasattr(parent_cls, method.__name__):
            raise NameError(f"{parent_cls.__name__} has no method {method.__name__} to override")
        return method

    return check
