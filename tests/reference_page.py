"""Writes docs/reference.md from the docstrings, with griffe2md: python -m tests.reference_page"""

from pathlib import Path

import griffe
import griffe2md

import sightbullet
from sightbullet import rl

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
INTRODUCTION = """# Reference

Every public name, from the docstrings. `python -m tests.reference_page` writes this page.
"""
OPTIONS = {
    "heading_level": 2,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "show_object_full_path": False,
    "show_bases": False,
    "show_if_no_docstring": False,
    "inherited_members": True,
    "merge_init_into_class": True,
    "members_order": "source",
    "group_by_category": False,
    "summary": False,
    "filters": ["!^_"],
}


def text():
    package = griffe.load("sightbullet", search_paths=[ROOT], resolve_aliases=True)
    things = [package[name] for name in sightbullet.__all__ if name != "__version__"]
    things += [package["rl"][name] for name in rl.__all__]
    options = griffe2md.default_config | OPTIONS
    return "\n".join([INTRODUCTION, *(griffe2md.render_object_docs(t, options) for t in things)])


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
