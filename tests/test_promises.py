"""What programs and stored scenes rely on. A failure here is a break, unless it is an addition."""

import inspect
import json
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from sightbullet import rl
from sightbullet.scene import loading, schema
from tests import interface

ROOT = Path(__file__).parents[1]
FROZEN = ROOT / "tests" / "frozen"
EVERY_KEY = FROZEN / "every_key.toml"


def parameters(line):
    scope = {"nan": "nan"}
    exec(f"def function({line.partition('(')[2]}: pass", scope)
    return inspect.signature(scope["function"]).parameters


def accepts_as_before(new, old):
    """A parameter may gain a default, but may not change otherwise."""
    return old in (new, new.replace(default=new.empty))


def keeps(now, promised):
    """Whether every use of the `promised` line works on the line as it is `now`."""
    if not re.match(r"[\w.]+\(", promised):
        return now.startswith(promised)
    old, new = parameters(promised), parameters(now)
    positional = [name for name, one in old.items() if one.kind is not one.KEYWORD_ONLY]
    return (
        [*new][: len(positional)] == positional
        and all(name in new and accepts_as_before(new[name], one) for name, one in old.items())
        and all(new[name].default is not new[name].empty for name in new.keys() - old.keys())
    )


def name_in(line):
    return re.match(r"flag \S+|[\w.]+", line)[0]


def test_names_arguments_and_flags_keep_every_promise_and_make_no_unrecorded_one():
    current, frozen = interface.promises(), (FROZEN / "interface.txt").read_text().splitlines()
    by_name = {name_in(line): line for line in current}
    assert [line for line in frozen if not keeps(by_name.get(name_in(line), ""), line)] == []
    assert [line for line in current if line not in frozen] == []


def test_a_changed_argument_counts_as_a_break():
    assert keeps("f(a, b=1, c=2, *, d=3)", "f(a, b=1, *, d=3)")
    assert keeps("f(a=None)", "f(a)") and not keeps("f(a)", "f(a=None)")
    for changed in ("f(a, b=2)", "f(a, c=0, b=1)", "f(a, b=1, *, c)", "f(x, b=1)", "f(a, *, b=1)"):
        assert not keeps(changed, "f(a, b=1)")


def test_every_public_name_has_a_docstring():
    for path, thing in interface.public():
        if inspect.isroutine(thing) or isinstance(thing, type | property | cached_property):
            made_up = (thing.__doc__ or "").startswith(f"{path.split('.')[-1]}(")
            assert thing.__doc__ and not made_up, path


def test_json_keys(tmp_path):
    command = [sys.executable, ROOT / "run_demo.py", "--json", "--coverage", tmp_path / "a.png"]
    summary = json.loads(subprocess.check_output([*command, "minimal"]))
    counts = {"steps", "seed", "time", "sightings", "catches", "max_bend_deg"}
    assert summary.keys() == {"scene", "creatures", "coverage", *counts}
    assert summary["creatures"][0].keys() == {"state", "position", "catches"}


def test_observation_keys():
    with rl.HuntEnv("minimal") as env:
        assert {name: space.shape for name, space in env.observation_space.items()} == {
            "sight_targets": (4, 5),
            "sight_mask": (4,),
            "sight_count": (1,),
            "sight_rays": (15, 2),
            "joint_angles": (10, 2),
            "blocked": (1,),
        }


def paths(value, prefix=""):
    """(dotted key, value) for every leaf, with an obstacle's keys under its shape."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from paths(item, ".".join(filter(None, [prefix, value.get("shape"), key])))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from paths(item, prefix)
    else:
        yield prefix, value


def loaded(path):
    return [*paths(json.loads(msgspec.json.encode(loading.load(path))))]


def test_the_frozen_scenes_use_every_key_and_lose_no_value():
    files = [*FROZEN.glob("*.toml")]
    written = [pair for file in files for pair in paths(msgspec.toml.decode(file.read_text()))]
    read = [pair for file in files for pair in loaded(file)]
    # A table or a list of tables that one file leaves out is read as a single empty value.
    tables = {key[:dot] for key, _ in written for dot in range(len(key)) if key[dot] == "."}
    assert dict(written).keys() == dict(read).keys() - tables
    changed = {key for key, value in written if (key, value) not in read}
    assert changed == {f"obstacles.{shape}.file" for shape in ("urdf", "mesh", "terrain")}  # found


def test_the_manual_lists_every_scene_key():
    page = (ROOT / "docs" / "scenes.md").read_text("utf-8")
    tables = [kind for kind in vars(schema).values() if isinstance(kind, type(schema.SceneTable))]
    for key in {key for table in tables for key in table.__struct_fields__}:
        assert any(form in page for form in (f"`{key}`", f"`[{key}]`", f"| {key} `")), key


def test_scene_defaults_are_as_frozen(tmp_path):
    (tmp_path / "bare.toml").write_text(
        "format = 1\ncreatures = [{}]\nprey = [{}]\nobstacles = [\n"
        '{ shape = "sphere", radius = 1, position = [0, 0, 0] },\n'
        '{ shape = "terrain", size = [4, 4, 1], seed = 0 },\n'
        '{ shape = "mesh", file = "cube.obj", position = [0, 0, 0] },\n'
        '{ shape = "urdf", file = "cube.urdf", position = [0, 0, 0] }]'
    )
    found = {key: value for key, value in loaded(tmp_path / "bare.toml") if "file" not in key}
    frozen = [json.loads(file.read_text()) for file in FROZEN.glob("*defaults.json")]
    assert found == {key: value for part in frozen for key, value in part.items()}


def test_the_frozen_scene_builds_what_it_says():
    with sb.Simulation.open(EVERY_KEY) as sim:
        boxes = np.array([p.getAABB(body, -1, sim.world.client_id) for body in sim.obstacles[:5]])
        sizes = [(0.4, 2, 1), (1, 1, 1), (2, 0.6, 0.6), (0.5, 0.5, 1.5), (2, 2, 2)]
        assert boxes[:, 1] - boxes[:, 0] == pytest.approx(np.array(sizes), abs=0.05)
        assert boxes.mean(1)[:, 0] == pytest.approx([0, 3, 6, 9, -5])
        swimmer = sim.creatures[0]
        assert swimmer.positions[[0, -1]] == pytest.approx(np.array([(0, 0, 2), (0, -2.4, 2)]))
        assert (swimmer.sight.field, sim.prey[1].sight.field) == (sb.Cone(120, 7), sb.Cone(200, 3))
        starts = np.array([creature.pose.position for creature in sim.creatures])
        for _ in range(240):
            sim.step()
        ends = [creature.pose.position for creature in sim.creatures]
        assert np.linalg.norm(ends - starts, axis=1).min() > 0.3
