"""No package uses another's private names."""

import ast
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "sightbullet"
NAMED_TUPLES_OWN = {"_make", "_replace"}
NUMBAS_OWN = {("support", name) for name in ("_cache", "_rebuild", "_reduce")}
NOT_OURS = {("engine", "_client"), *NUMBAS_OWN}  # `_client` is a BulletClient's


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLES_OWN


def trespasses(files):
    """(package, name) for each private attribute that a package reads and does not define."""
    defined, used = defaultdict(set), set()
    for package, text in files:
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                    defined[package].add(name)
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    defined[package].add(name)
                case ast.Attribute(_, name) if is_private(name):
                    used.add((package, name))
                case ast.ImportFrom(module, names) if module.split(".")[1:2] != [package]:
                    used |= {("", alias.name) for alias in names if is_private(alias.name)}
    return {(package, name) for package, name in used - NOT_OURS if name not in defined[package]}


def test_no_private_name_crosses_a_package():
    files = [
        (path.relative_to(SOURCE).parts[0], path.read_text("utf-8"))
        for path in SOURCE.rglob("*.py")
    ]
    assert trespasses(files) == set()


def test_the_check_finds_an_attribute_and_an_import():
    owner = "a", "class A:\n    def f(self): self._x = 1; return self._x"
    user = "b", "from sightbullet.a.m import _y\nthing._x = thing._x"
    assert trespasses([owner, user]) == {("b", "_x"), ("", "_y")}
