"""Holds what users may rely on against the lists in tests/fixtures/surface, a fact a line."""

import ast
import importlib
import inspect
import os
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "python" / "lope"
# Users are given these, and never make one.
MADE_BY_LOPE = {"Episode", "MultiAgentEpisode", "_Runner", "_Copies", "Trial", "TuneContext"}
MADE_BY_LOPE |= {"MetricsLogger", "Result"}
INCIDENTAL = {"__repr__", "__reduce__", "__post_init__", "__slots__"}
NEED_EXTRAS = ("lope.models.torch.", "lope.tune.search.optuna")


def hold(name, lines):
    file = ROOT / "tests" / "fixtures" / "surface" / f"{name}.txt"
    promised, present = set(file.read_text().splitlines()), set(lines)
    lost, added = ("\n".join(sorted(each)) for each in (promised - present, present - promised))
    if lost:
        pytest.fail(
            f"Users rely on these, and they are gone or changed:\n{lost}\nNew:\n{added}\n"
            f"Edit {file.name} only if every old use still works, as with a new optional parameter."
        )
    if added and not os.getenv("LOPE_UPDATE_SURFACE"):
        pytest.fail(f"If these are meant to last, run this with LOPE_UPDATE_SURFACE=1:\n{added}")
    if added:
        file.write_text("\n".join(sorted(present)) + "\n")


def is_public(dotted):
    return not any(part.startswith("_") for part in dotted.split("."))


def public_modules(need_extras):
    paths = (file.relative_to(PACKAGE.parent).with_suffix("") for file in PACKAGE.rglob("*.py"))
    names = (".".join(path.parts).removesuffix(".__init__") for path in paths)
    return sorted(n for n in names if is_public(n) and n.startswith(NEED_EXTRAS) == need_extras)


def _assigned(nodes):
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def _offered(module):
    """Its __all__, or else what it defines itself without a leading underscore."""
    if "__all__" in vars(module):
        return module.__all__
    return filter(is_public, _assigned(ast.parse(Path(module.__file__).read_text()).body))


def _signature(function):
    """Without annotations, which bind no caller."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        if each.name.startswith("_") and each.default is not each.empty:
            continue
        is_plain = each.default is each.empty or " at 0x" not in repr(each.default)
        default = each.default if is_plain else ...
        parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters))


def _is_ours(value):
    return getattr(value, "__module__", "").startswith("lope")


def _name(value):
    return f"{value.__module__}.{value.__qualname__}"


def _members(kind):
    """Its own and those of its private bases, with the attributes that their methods set."""
    members = {}
    for base in reversed(kind.__mro__):
        if base is kind or (_is_ours(base) and not is_public(_name(base))):
            tree = ast.parse(textwrap.dedent(inspect.getsource(base)))
            for node in ast.walk(tree):
                is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
                if is_set and getattr(node.value, "id", "") == "self":
                    members.setdefault(node.attr)
            written = {*_assigned(tree.body[0].body), *({"__init__"} & vars(base).keys())}
            members |= {name: vars(base).get(name) for name in written}
    left_out = INCIDENTAL | ({"__init__"} if kind.__name__ in MADE_BY_LOPE else set())
    return {
        name: value
        for name, value in members.items()
        if (is_public(name) or name[:2] == "__") and name not in left_out
    }


def _describe(name, value):
    value = getattr(value, "__func__", value)
    if inspect.isfunction(value):
        yield f"{name}{_signature(value)}"
    elif inspect.isclass(value) and _is_ours(value):
        yield f"{name}: class"
        for base in value.__mro__[1:-1]:
            if (_is_ours(base) and is_public(_name(base))) or base.__module__ == "builtins":
                yield f"{name}: is a {_name(base)}"
        for member, held in _members(value).items():
            if inspect.isclass(held):
                yield f"{name}.{member}"
            elif member[:2] != "__" or inspect.isfunction(held):
                yield from _describe(f"{name}.{member}", held)
    else:
        is_constant = name.rpartition(".")[2].isupper() and isinstance(value, str | float)
        yield f"{name} = {value!r}" if is_constant else name


def describe(name, value):
    """An object with a public home is described there, and elsewhere only pointed to."""
    has_home = (inspect.isclass(value) or inspect.isfunction(value)) and _is_ours(value)
    if has_home and is_public(_name(value)) and _name(value) != name:
        return [f"{name} = {_name(value)}"]
    return list(_describe(name, value))


def python_names(modules):
    for name in modules:
        module = importlib.import_module(name)
        yield f"import {name}"
        for member in _offered(module):
            yield from describe(f"{name}.{member}", getattr(module, member))
