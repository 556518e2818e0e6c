"""Scene files as people save them, and as they get them wrong."""

from pathlib import Path

import pybullet as p
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.scene import loading

CLEAN = (Path(__file__).parents[2] / "scenes" / "minimal.toml").read_text()
URDF = '[[obstacles]]\nshape = "urdf"\nposition = [3, 0, 0]\nfile = "{}"\n'


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


def saved(folder, content):
    path = folder / "my scene é.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.rstrip(),
        edited("links = 10", "links = 10.0").replace("format = 1", "format = 1.0"),
        edited("range = 5", "range = 5e0"),
    ],
    ids=range(7),
)
def test_another_spelling_is_the_same_scene(tmp_path, content):
    clean = loading.load(saved(tmp_path, CLEAN))
    assert loading.load(saved(tmp_path, content)) == clean


BAD = {
    "syntax": (edited("format = 1", "format 1"), ["not valid TOML", "line 3"]),
    "empty": ("# nothing\n", ["empty", "format = 1"]),
    "UTF-16": (CLEAN.encode("utf-16"), ["save it as UTF-8"]),
    "no format": (edited("format = 1", ""), ["format is missing", "1"]),
    "newer": (edited("format = 1", "format = 2\nwind = 3"), ["format 2 is newer", "upgrade"]),
    "no creature": ("format = 1\ncreatures = []", ["creatures must be", "at least 1"]),
    "misspelt": (edited("fov_deg", "fov"), ["creatures[0].cone.fov", "mean fov_deg", "range"]),
    "wrong shape's key": (edited("size = [0.4", "radius = [0.4"), ["obstacles[0].radius", "size"]),
    "unknown shape": (edited('"box"', '"cone"'), ["obstacles[0].shape", "'box' or", "'cone'"]),
    "no shape": (edited('shape = "box"', ""), ["obstacles[0].shape is missing", "'sphere'"]),
    "text": (edited("range = 5", 'range = "5"'), ["cone.range must be a number", "'5'"]),
    "true": (edited("count = 2", "count = true"), ["prey[0].count", "whole number", "True"]),
    "fraction": (edited("links = 10", "links = 2.5"), ["chain.links", "whole number", "2.5"]),
    "NaN": (edited("range = 5", "range = nan"), ["cone.range", "nan"]),
    "infinite": (edited("[0, 0, 0.5]", "[0, inf, 0.5]"), ["obstacles[0].position[1]", "inf"]),
    "huge": (edited("range = 5", "range = 1e308"), ["cone.range", "to 1000"]),
    "range": (edited("fov_deg = 100", "fov_deg = 361"), ["fov_deg", "up to 360", "361"]),
    "short": (edited("[0, 0, 0.5]", "[0, 0]"), ["obstacles[0].position", "a list of 3"]),
    "table for list": (edited("[[prey]]", "[prey]"), ["prey must be a list"]),
    "twice": (edited("count = 2", "count = 2\nCount = 3"), ["count is given twice"]),
    "outside": (edited("[4, 3]", "[40, 3]"), ["waypoints[1]", "inside the arena"]),
    "in a wall": (edited("[-2.5, -3]", "[1, 0]"), ["creatures[0].position", "clear of obstacles"]),
    "prey in a wall": (edited("count = 2", "position = [0, 0]"), ["prey[0].position", "clear"]),
    "missing URDF": (CLEAN + URDF.format("nope.urdf"), ["obstacles[1].file", "pybullet_data"]),
    "not a URDF": (CLEAN + URDF.format("cube.obj"), ["obstacles[1].file", "a URDF that loads"]),
    "too many": (CLEAN + "[[prey]]\ncount = 2000", ["total count of prey", "at most 2000"]),
    "too large": (CLEAN + "#" * 1_000_000, ["too large", "1,000,000"]),
    "deep lists": ("a = " + "[" * 100_000 + "]" * 100_000, ["nested too deeply", "16"]),
    "deep keys": ("a" + ".a" * 200_000 + " = 1", ["nested too deeply", "16"]),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_scene_names_the_file_the_key_and_what_is_allowed(tmp_path, fault):
    content, words = BAD[fault]
    path, open_before = saved(tmp_path, content), [p.isConnected(c) for c in range(16)]
    with pytest.raises(sb.SceneError) as caught:
        sb.Simulation.open(path)
    assert [word for word in (str(path), *words) if word not in str(caught.value)] == []
    assert [p.isConnected(c) for c in range(16)] == open_before


@given(
    line=st.sampled_from([line for line in CLEAN.splitlines() if " = " in line]),
    value=st.sampled_from(["[]", "{}", "[[]]", "[{}]", '""', "true", "1979-05-27", "-nan", "-1e9"]),
)
def test_any_wrong_value_is_a_scene_error_about_its_key(tmp_path, line, value):
    key = line.split(" = ")[0]
    if (key, value) in [("waypoints", "[]"), ("cone", "{}"), ("chain", "{}")]:
        return  # these ask for the defaults
    with pytest.raises(sb.SceneError, match=key):
        loading.load(saved(tmp_path, edited(line, f"{key} = {value}")))


def test_a_urdf_beside_the_file_comes_before_pybullets_own(tmp_path):
    shape = '<collision><geometry><box size="2 1 1"/></geometry></collision>'
    (tmp_path / "cube.urdf").write_text(f'<robot name="r"><link name="l">{shape}</link></robot>')
    with sb.Simulation.open(saved(tmp_path, CLEAN + URDF.format("cube.urdf"))) as sim:
        low, high = p.getAABB(sim.obstacles[1], -1, sim.world.client_id)
    assert (low[0], high[0]) == pytest.approx((2, 4), abs=0.01)


def test_an_unknown_name_lists_the_shipped_scenes():
    with pytest.raises(sb.SceneError, match=r"no such file.*arena, corridors"):
        sb.Simulation.open("arenna")


FAR_BALL = {"shape": "sphere", "radius": 1, "position": [40, 0, 0]}
ODDITIES = {
    r"creatures\[0\] and creatures\[1\] start on one spot": {
        "creatures": [{"position": [0, 0]}, {"position": [0.1, 0], "yaw_deg": 90}]
    },
    r"obstacles\[1\] lies far outside": {"obstacles": [FAR_BALL | {"radius": 31}, FAR_BALL]},
    r"creatures\[0\].chain.motion has no effect": {
        "creatures": [{"body": "dynamic", "chain": {"motion": "retrace"}}]
    },
}


@pytest.mark.parametrize("text", ODDITIES)
def test_a_likely_slip_is_named_and_the_scene_still_opens(text):
    scene = {"format": 1, "creatures": [{}]} | ODDITIES[text]
    with (
        pytest.warns(sb.SightBulletWarning, match=text) as caught,
        sb.Simulation.open(scene) as sim,
    ):
        sim.step()
    assert len(caught) == 1
