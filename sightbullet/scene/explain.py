"""Adds to msgspec's errors what they leave out: the value found, and all that is allowed."""

import difflib
import re
from typing import Any

from msgspec import ValidationError, inspect

from sightbullet.scene.schema import Scene


def explain(error: ValidationError, data: Any) -> str:
    problem, _, path = str(error).removesuffix("`").partition(" - at `$")
    named = re.match(r"Object (contains unknown|missing required) field `(.*?)`?$", problem, re.S)
    steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", path)]
    kind: Any = inspect.type_info(Scene)
    for step in steps:
        kind, data = _child(kind, data, step), data[step]
    where = path.removeprefix(".")
    if not named:
        return f"{where} must be {_allowed(kind)}; got {data!r:.80}"
    key = f"{where}.{named[2]}".removeprefix(".")
    if named[1] == "missing required":
        return f"{key} is missing; it must be {_allowed(_child(kind, data, named[2]))}"
    table = _chosen(kind, data)
    keys = [*filter(None, [table.tag_field]), *(field.name for field in table.fields)]
    hints = [f" (did you mean {near}?)" for near in difflib.get_close_matches(named[2], keys, 1)]
    return f"unknown key {key}{''.join(hints)}; allowed: {', '.join(keys)}"


def _chosen(kind: Any, data: Any) -> Any:
    """The member of a union that the data is meant to be."""
    if not isinstance(kind, inspect.UnionType):
        return kind
    tagged = (t for t in kind.types if isinstance(t, inspect.StructType) and t.tag == data["shape"])
    return next(tagged, kind.types[0])


def _child(kind: Any, data: Any, step: int | str) -> Any:
    if step == "shape":
        return inspect.LiteralType(tuple(member.tag for member in kind.types))
    kind = _chosen(kind, data)
    if isinstance(step, str):
        return next(field.type for field in kind.fields if field.name == step)
    return kind.item_types[step] if isinstance(kind, inspect.TupleType) else kind.item_type


def _allowed(kind: Any) -> str:
    match kind:
        case inspect.FloatType(gt=float() | int() as low, le=high):
            return f"a number above {low:g}, up to {high:g}"
        case inspect.FloatType(ge=low, le=high):
            return f"a number from {low:g} to {high:g}"
        case inspect.IntType(ge=low, le=high):
            return f"a whole number from {low} to {high}"
        case inspect.LiteralType(values=values):
            return " or ".join(map(repr, values))
        case inspect.TupleType(item_types=items):
            return f"a list of {len(items)}, each {_allowed(items[0])}"
        case inspect.VarTupleType(item_type=item, min_length=least, max_length=most):
            bounds = [f" at least {least}"] * bool(least) + [f" at most {most}"] * bool(most)
            return f"a list{' of' * bool(bounds)}{' and'.join(bounds)}, each {_allowed(item)}"
        case inspect.UnionType(types=members):
            return _allowed(members[0])
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text in quotes"
    return "a table"
