"""Writes docs/reference.md from the docstrings: python -m tests.reference_page"""

import re
from pathlib import Path

import griffe

import sightbullet
from sightbullet import rl
from tests.interface import MADE_BY_US

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
INTRODUCTION = """# Reference

This page describes every public name. It is generated from the docstrings by
`python -m tests.reference_page`. A class with no signature is one that the library returns or
raises, and that your code does not construct.
The [type aliases](#type-aliases) are defined at the end.
"""
ALIASES_INTRODUCTION = """## Type aliases

The signatures above use these names, which are not exported. `ArrayLike` is NumPy's alias for
an array, a list or a tuple of numbers.
"""
RECORDS = "Coverage", "Detection", "Event", "Fan", "Sighting", "Track"
NOT_CONSTRUCTED = {*RECORDS, *(kind.__name__ for kind in MADE_BY_US)}


def load():
    return griffe.load(
        "sightbullet",
        search_paths=[ROOT],
        resolve_aliases=True,
        docstring_parser="google",
        docstring_options={"warnings": False},
    )


def exports(package):
    things = [package[name] for name in sightbullet.__all__ if name != "__version__"]
    return things + [package["rl"][name] for name in rl.__all__]


def members(thing):
    """A class's documented methods and properties, with those that it inherits."""
    if not thing.is_class:
        return []
    public = (member for name, member in thing.all_members.items() if name[0] != "_")
    return [member for member in public if member.docstring]


def arguments(thing):
    """The parameters that a user passes, which is none for an object that the library makes."""
    if thing.is_attribute or thing.name in NOT_CONSTRUCTED:
        return []
    if has_base(thing, "NamedTuple"):
        kind, fields = griffe.ParameterKind.positional_or_keyword, thing.attributes.values()
        return [
            griffe.Parameter(
                field.name, annotation=field.annotation, kind=kind, default=field.value
            )
            for field in fields
        ]
    return [one for one in thing.parameters if one.name not in ("self", "cls")]


def signature(thing):
    if thing.is_attribute:
        return f"{thing.name}: {thing.annotation}"
    if thing.is_class and not arguments(thing):
        return ""
    parts = []
    for one in arguments(thing):
        if one.kind is griffe.ParameterKind.keyword_only and "*" not in parts:
            parts.append("*")
        if one.kind is griffe.ParameterKind.var_keyword:
            parts.append(f"**{one.name}")
        elif one.kind is griffe.ParameterKind.var_positional:
            parts.append(f"*{one.name}: {one.annotation}")
        else:
            default = "" if one.default is None else f" = {one.default}"
            parts.append(f"{one.name}: {one.annotation}{default}")
    result = "" if thing.is_class else f" -> {thing.returns}"
    line = f"{thing.name}({', '.join(parts)}){result}"
    if len(line) <= 100:
        return line
    return f"{thing.name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){result}"


def paragraphs(docstring):
    for section in docstring.parsed:
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind == "returns":
            yield "Returns: " + " ".join(one_line(item.description) for item in section.value)
        else:
            title = {"parameters": "Arguments"}.get(kind, kind.capitalize())
            items = [(getattr(item, "name", item.annotation), item) for item in section.value]
            yield f"{title}:"
            yield "\n".join(f"- `{name}`: {one_line(item.description)}" for name, item in items)


def one_line(text):
    return " ".join(text.split())


def entry(heading, thing):
    code = [f"```python\n{signature(thing)}\n```"] if signature(thing) else []
    return "\n\n".join([heading, *code, *paragraphs(thing.docstring)]) + "\n"


def definitions(module):
    """Every documented type alias, and every protocol, in a package."""
    for member in module.members.values():
        if member.is_alias:
            continue
        if member.is_module:
            yield from definitions(member)
        elif member.docstring and (member.is_attribute or has_base(member, "Protocol")):
            yield member


def has_base(thing, name):
    return thing.is_class and name in map(str, thing.bases)


def type_names(thing):
    annotations = [one.annotation for one in arguments(thing)]
    annotations += [getattr(thing, name, None) for name in ("annotation", "returns")]
    return set(re.findall(r"(?<![\w'.])[A-Z]\w*[a-z]\w*", " ".join(map(str, annotations))))


def everything_public(package):
    return [one for thing in exports(package) for one in (thing, *members(thing))]


def types_used(package):
    return set().union(*map(type_names, everything_public(package)))


def aliases_in(package):
    """The aliases that the page's signatures use."""
    used = types_used(package)
    return sorted((one for one in definitions(package) if one.name in used), key=lambda a: a.name)


def text():
    package, parts = load(), [INTRODUCTION]
    for thing in exports(package):
        parts.append(entry(f"## `{thing.name}`", thing))
        parts += [entry(f"### `{thing.name}.{one.name}`", one) for one in members(thing)]
    parts.append(ALIASES_INTRODUCTION)
    parts += [f"- `{one.name}`: {one_line(one.docstring.value)}" for one in aliases_in(package)]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
