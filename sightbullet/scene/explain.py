"""Rewrites msgspec's validation errors so that they give the value found and what is allowed.

In this module, a `type_info` is msgspec's description of one type in the scene schema.
"""

import difflib
import re
from typing import Any

from msgspec import ValidationError, inspect

from sightbullet.scene.schema import Scene

_UNKNOWN_OR_MISSING_KEY_PATTERN = re.compile(
    r"Object (contains unknown|missing required) field `(.*?)`?$", re.S
)


def describe_validation_error(error: ValidationError, data: Any) -> str:
    """Return a readable message for an error that msgspec found in a scene's raw data."""
    # msgspec ends its message with the error's location, such as " - at `$.prey[0].speed`".
    problem, _, path = str(error).removesuffix("`").partition(" - at `$")
    location = path.removeprefix(".")

    # Find the expected type and the actual value at the location of the error.
    type_info: Any = inspect.type_info(Scene)
    value = data
    for word in re.findall(r"\w+", path):
        key_or_index = int(word) if word.isdigit() else word
        type_info = _child_type(type_info, value, key_or_index)
        value = value[key_or_index]

    key_problem = _UNKNOWN_OR_MISSING_KEY_PATTERN.match(problem)
    if not key_problem:
        return f"{location} must be {_describe_allowed_values(type_info)}; got {value!r:.80}"
    problem_kind, key = key_problem.groups()
    full_key = f"{location}.{key}".removeprefix(".")
    if problem_kind == "missing required":
        allowed = _describe_allowed_values(_child_type(type_info, value, key))
        return f"{full_key} is missing; it must be {allowed}"

    table_type = _resolve_union(type_info, value)
    allowed_keys = [field.name for field in table_type.fields]
    if table_type.tag_field:
        allowed_keys.insert(0, table_type.tag_field)
    close_matches = difflib.get_close_matches(key, allowed_keys, 1)
    hint = f" (did you mean {close_matches[0]}?)" if close_matches else ""
    return f"unknown key {full_key}{hint}; allowed: {', '.join(allowed_keys)}"


def _resolve_union(type_info: Any, value: Any) -> Any:
    """Return the member of a union type that `value` is meant to be. Other types pass through.

    For an obstacle, its `shape` key selects the member, and a list selects a member that is a list.
    Otherwise the result is the first member, such as X for `X | None`.
    """
    if not isinstance(type_info, inspect.UnionType):
        return type_info
    for member in type_info.types:
        if isinstance(member, inspect.StructType) and member.tag and member.tag == value["shape"]:
            return member
        if isinstance(member, inspect.VarTupleType) and isinstance(value, list):
            return member
    return type_info.types[0]


def _child_type(type_info: Any, value: Any, key_or_index: int | str) -> Any:
    """Return the type that the schema expects at `value[key_or_index]`."""
    if key_or_index == "shape":
        return inspect.LiteralType(tuple(member.tag for member in type_info.types))
    type_info = _resolve_union(type_info, value)
    if isinstance(key_or_index, str):
        return next(field.type for field in type_info.fields if field.name == key_or_index)
    if isinstance(type_info, inspect.TupleType):
        return type_info.item_types[key_or_index]
    return type_info.item_type


def _describe_allowed_values(type_info: Any) -> str:
    """Return a phrase for the values that a type allows, such as "a number from 0 to 1"."""
    match type_info:
        case inspect.FloatType(gt=float() | int() as low, le=high):
            return f"a number above {low:g}, up to {high:g}"
        case inspect.FloatType(ge=low, le=high):
            return f"a number from {low:g} to {high:g}"
        case inspect.IntType(ge=low, le=high):
            return f"a whole number from {low} to {high}"
        case inspect.LiteralType(values=values):
            return " or ".join(map(repr, values))
        case inspect.TupleType(item_types=item_types):
            return f"a list of {len(item_types)}, each {_describe_allowed_values(item_types[0])}"
        case inspect.VarTupleType(item_type=item_type, min_length=shortest, max_length=longest):
            length_limits = []
            if shortest:
                length_limits.append(f"at least {shortest}")
            if longest:
                length_limits.append(f"at most {longest}")
            length = f" of {' and '.join(length_limits)}" if length_limits else ""
            return f"a list{length}, each {_describe_allowed_values(item_type)}"
        case inspect.UnionType(types=(first, inspect.VarTupleType(), *_)):
            return f"{_describe_allowed_values(first)}, or a list of one or more of those"
        case inspect.UnionType(types=members):
            return _describe_allowed_values(members[0])
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text in quotes"
    return "a table"
