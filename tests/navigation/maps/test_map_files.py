"""Floor plans from arrays and from ROS map files."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.helpers import courses
from tests.helpers.shapes import box

# As an image has them, top row first: occupied, free, unknown.
SHADES = np.array([[0, 254, 254, 254], [254, 254, 205, 254], [254, 254, 254, 254]], np.uint8)
OCCUPIED, KNOWN = SHADES[::-1] == 0, SHADES[::-1] != 205
YAML = """image: m.pgm
resolution: 0.500000
origin: [-1.000000, 2.000000, 0.000000]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""


def cells_of(space):
    """Whether each cell is occupied, and whether it is known."""
    space.allow_unknown = True
    y, x = (np.indices(space.known.shape) + 0.5) * space.cell
    is_occupied = space.clearance(np.dstack([x, y]) + space.bounds[:2]) == 0
    return is_occupied.tolist(), space.known.tolist()


def load(folder, text=YAML, image=None, name="m.pgm", encoding="utf-8"):
    (image or Image.fromarray(SHADES)).save(folder / name)
    (folder / "m.yaml").write_bytes(text.replace("m.pgm", name).encode(encoding))
    return sb.FreeSpace.load(folder / "m.yaml")


def assert_is_the_sample(space):
    assert space.bounds == (-1, 2, 0, 1, 3.5, 1) and not space.allow_unknown
    assert space.clearance([(-0.75, 3.25), (0.25, 2.75)]).tolist() == [0, 0]
    assert cells_of(space) == (OCCUPIED.tolist(), KNOWN.tolist())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (YAML, "utf-8-sig"),
        (YAML, "utf-16"),
        (YAML.replace("\n", "\r\n"), "utf-8"),
        (YAML.replace("0.500000", "5e-1").replace("negate: 0", "Negate: False"), "utf-8"),
        (YAML.replace("[-1.000000, 2.000000, 0.000000]", "\n- -1\n- 2\n- -0"), "utf-8"),
        (YAML.replace("negate: 0", "mode: Trinary  # a comment\nextra: {a: 1}"), "utf-8"),
    ],
)
def test_a_yaml_file_loads_as_people_save_it(tmp_path, text, encoding):
    assert_is_the_sample(load(tmp_path, text, encoding=encoding))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "16 bits", "negated", "alpha", "raw"])
def test_a_png_loads_in_any_form(tmp_path, mode):
    text, grey = YAML, Image.fromarray(SHADES)
    if mode == "16 bits":
        image = Image.fromarray(SHADES.astype(np.uint16) * 257)
    elif mode == "negated":
        text, image = YAML.replace("negate: 0", "negate: 1"), Image.fromarray(255 - SHADES)
    elif mode == "alpha":
        layers = np.where(SHADES == 205, 0, SHADES), np.where(SHADES == 205, 0, 255)
        text, image = YAML + "mode: scale", Image.fromarray(np.dstack(layers).astype(np.uint8))
    elif mode == "raw":
        percentages = np.select([SHADES == 0, SHADES == 205], [100, 255], 0).astype(np.uint8)
        text, image = YAML + "mode: raw", Image.fromarray(percentages)
    else:
        image = grey.convert(mode)
    assert_is_the_sample(load(tmp_path, text, image, "a map.png"))


def test_a_plain_text_pgm_with_a_small_maximum_loads(tmp_path):
    load(tmp_path)
    (tmp_path / "m.pgm").write_text("P2\n# by hand\n4 3\n10\n0 10 10 10\n10 10 7 10\n10 10 10 10\n")
    assert_is_the_sample(sb.FreeSpace.load(tmp_path / "m.yaml"))


def test_the_thresholds_decide(tmp_path):
    assert load(tmp_path, YAML.replace("0.196", "0.25")).known.all()
    strict = YAML.replace("0.196", "0.1").replace("0.65", "0.15")
    assert np.sum(cells_of(load(tmp_path, strict))[0]) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("resolution: 0.500000\n", "", "resolution is missing"),
        ("0.500000", "0,5", "resolution"),
        ("0.500000", "-1", "resolution"),
        ("0.500000", "1e-9", "resolution"),
        ("2.000000, 0.000000", "2, 0.3", "yaw in origin.*rotated"),
        (", 0.000000]", "]", "origin"),
        ("0.196", "0.9", "free_thresh"),
        ("0.65", "65", "occupied_thresh"),
        ("negate: 0", "negate: 2", "negate"),
        ("negate: 0", "negate: 0\nnegate: 1", "negate is given twice"),
        ("negate: 0", "mode: fancy", "mode"),
        ("negate: 0", "heights: [1, 0]", "heights"),
        ("m.pgm", "lost.pgm", "image.*lost.pgm"),
        ("m.pgm", "m.yaml", "image"),
        ("origin: [", "origin: [[", "line 3"),
        (YAML, "", "YAML file"),
        (YAML, "a: " + "[" * 20_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_map_names_its_file_and_key(tmp_path, old, new, cause):
    with pytest.raises(sb.InvalidValueError, match=rf"(?s)m\.yaml.*{cause}"):
        load(tmp_path, YAML.replace(old, new))


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.sampled_from(["a.yaml", "B.YML", "no: #1 é.yaml", "1e3.yaml"]))
def test_a_saved_map_loads_whole(tmp_path_factory, seed, name):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("maps")
    occupied, known = rng.random((2, *rng.integers(1, 40, 2))) < [[[0.2]], [[0.8]]]
    space = sb.FreeSpace.from_grid(occupied, rng.uniform(-1e4, 1e4, 2), rng.uniform(0.01, 1), known)
    space.save(folder / name)
    loaded = sb.FreeSpace.load(folder / name)
    assert (loaded.bounds, loaded.cell) == (space.bounds, space.cell)
    assert cells_of(loaded) == (occupied.tolist(), (known | occupied).tolist())


def test_a_map_saved_by_the_first_release_of_the_format_loads():
    space = sb.FreeSpace.load(Path(__file__).parents[2] / "frozen" / "map.yaml")
    assert space.bounds == (-1, 2, 0.05, 1, 3.5, 0.8)
    assert cells_of(space) == (OCCUPIED.tolist(), KNOWN.tolist())


def test_a_measured_map_is_saved_as_ros_lays_it_out(client, world, tmp_path):
    corner = box(client, (0.3, 1.7, 0.5), (0.29, 0.29, 0.5))
    sb.FreeSpace(world, [corner], (0, 0, 0.1, 3, 2, 0.7), cell=0.1).save(tmp_path / "m.yaml")
    pixels = np.asarray(Image.open(tmp_path / "m.pgm"))
    assert pixels.shape == (20, 30) and not pixels[:6, :6].any() and (pixels == 254).sum() == 564
    assert sb.FreeSpace.load(tmp_path / "m.yaml").bounds == pytest.approx((0, 0, 0.1, 3, 2, 0.7))


def test_a_save_that_fails_leaves_the_old_map_whole(tmp_path):
    load(tmp_path)
    other = sb.FreeSpace.unknown((0, 0, 0, 1, 1, 1))
    with (
        mock.patch.object(Image.Image, "save", side_effect=OSError(28, "No space left")),
        pytest.raises(sb.InvalidValueError, match="No space left"),
    ):
        other.save(tmp_path / "m.yaml")
    (tmp_path / "n.pgm").mkdir()
    for name in ("n.yaml", "m.pgm", "none/m.yaml"):
        with pytest.raises(sb.InvalidValueError, match=name[:1]):
            other.save(tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["m.pgm", "m.yaml", "n.pgm"]
    assert_is_the_sample(sb.FreeSpace.load(tmp_path / "m.yaml"))


def test_a_volume_cannot_be_saved(world, tmp_path):
    with pytest.raises(sb.InvalidValueError, match="volume"):
        sb.FreeSpace(world, [], (0, 0, 0, 1, 1, 1), level=False).save(tmp_path / "m.yaml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, 100, -1]], (0, 0), 1), "occupied"),
        (([True, False], (0, 0), 1), "occupied"),
        (([[True]], (0, 0, 1), 1), "origin"),
        (([[True]], (0, 0), 0), "cell"),
        (([[True]], (0, 0), 1, [[True, True]]), "known"),
    ],
)
def test_a_bad_grid_is_named(arguments, cause):
    with pytest.raises(sb.InvalidValueError, match=cause):
        sb.FreeSpace.from_grid(*arguments)


def test_a_robot_crosses_unknown_cells_only_when_they_are_allowed():
    known = np.ones((60, 120), bool)
    known[:45, 55:65] = False
    space = sb.FreeSpace.from_grid(np.zeros_like(known), (-3, -1.5), 0.05, known)
    for allow_unknown in (False, True):
        space.allow_unknown = allow_unknown
        run = courses.drive(space, [], courses.Robot(sb.Handling(1, 0.2), -2, -1, 0), (2, -1))
        assert run.status == "arrived" and (run.robot.track[:, 1].max() < 0) == allow_unknown


def test_a_given_map_observes_new_obstacles_and_keeps_its_own(client, world):
    occupied = np.zeros((80, 80), bool)
    occupied[:, 50] = True
    space = sb.FreeSpace.from_grid(occupied, (-2, -2), 0.05)
    box(client, (-1.22, 0, 0.5), (0.2, 0.5, 0.5))
    for _ in range(6):
        space.observe(sb.Lidar(world, np.arange(-180, 180)).scan(sb.Pose((0, 0, 0.4))))
    assert space.clearance([(0.52, 0), (-1.02, 0)]).tolist() == [0, 0]


def test_a_transparent_shade_of_a_16_bit_png_is_unknown(tmp_path):
    grays = np.where(SHADES == 205, 65535, SHADES.astype(int) * 257).astype(np.uint16)
    load(tmp_path, name="m.png")
    Image.fromarray(grays).save(tmp_path / "m.png", transparency=65535)
    assert_is_the_sample(sb.FreeSpace.load(tmp_path / "m.yaml"))


def test_a_binary_pgm_whose_header_has_crlf_is_refused(tmp_path):
    load(tmp_path)
    (tmp_path / "m.pgm").write_bytes(b"P5\r\n# 1\r\n4 3\r\n255\r\n" + SHADES.tobytes())
    with pytest.raises(sb.InvalidValueError, match="CRLF"):
        sb.FreeSpace.load(tmp_path / "m.yaml")
