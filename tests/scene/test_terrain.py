"""Terrain in scene files. Heights are read by the engine's rays."""

import numpy as np
import pybullet as p
import pytest
from PIL import Image

import sightbullet as sb
from sightbullet.simulation.free_spaces import GROUND_LAYER
from sightbullet.world.ground import Ground
from sightbullet.world.query.selectors import LiveSelection
from tests.helpers.shapes import move

CORNER = np.outer(np.linspace(1, 0, 9), np.linspace(0, 1, 9))  # white at the top right


HILLS = 0.5697, 0.3458, 0.6038  # frozen, since stored scenes rely on them


def opened(**terrain):
    obstacles = [{"shape": "terrain", "size": [8, 8, 1], **terrain}]
    creatures = [{"position": [-6, -5]}]
    return sb.Simulation.open({"format": 1, "obstacles": obstacles, "creatures": creatures})


def heights(sim, places):
    starts, ends = ([(*place, z) for place in places] for z in (5, -1))
    return [hit[3][2] for hit in p.rayTestBatch(starts, ends, physicsClientId=sim.world.client_id)]


@pytest.mark.parametrize(("kind", "mode"), [("u1", "L"), ("u1", "RGB"), ("u1", "P"), ("u2", None)])
def test_white_is_high_and_the_top_of_an_image_is_north(tmp_path, kind, mode):
    image = Image.fromarray((CORNER * np.iinfo(kind).max).astype(kind))
    (image.convert(mode) if mode else image).save(tmp_path / "land.png")
    with opened(file=tmp_path / "land.png") as sim:
        found = heights(sim, [(3, 3), (3, -3), (-3, 3), (0, 0)])
    assert found == pytest.approx([49 / 64, 7 / 64, 7 / 64, 1 / 4], abs=0.01)


def test_a_seed_always_gives_the_same_hills():
    places = [(-1, 0.5), (1.5, -1), (0, 2)]
    with opened(seed=1) as one, opened(seed=2) as other:
        assert heights(one, places) == pytest.approx(HILLS, abs=1e-3)
        assert heights(other, places) != pytest.approx(HILLS, abs=0.05)


BAD = {
    "cannot be read": lambda path: path.write_text("not a picture"),
    "in colour": lambda path: Image.new("RGB", (4, 4), "red").save(path),
    "1 x 4": lambda path: Image.new("L", (1, 4)).save(path),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_image_is_named(tmp_path, cause):
    BAD[cause](tmp_path / "land.png")
    with pytest.raises(sb.SceneError, match=rf"{cause}.*land\.png"):
        opened(file=tmp_path / "land.png")


@pytest.mark.parametrize("keys", [{}, {"seed": 1, "file": "cube.png"}])
def test_terrain_needs_one_source(keys):
    with pytest.raises(sb.SceneError, match="either a seed or a file"):
        opened(**keys)


def transparent(gray, path):
    image = np.dstack([gray] * 3 + [np.where(gray, 255, 0).astype("u1")])
    image[gray == 0, :3] = 255, 0, 255
    Image.fromarray(image).save(path.with_suffix(".png"))


def transparent_in_palette(gray, path):
    image = Image.fromarray(np.where(gray, gray.clip(max=254), 255).astype("u1")).convert("P")
    image.save(path.with_suffix(".png"), transparency=255)


def turned(gray, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation of a photograph taken upright
    Image.fromarray(np.rot90(gray)).save(path.with_suffix(".jpg"), exif=exif, quality=100)


def int32(gray, path):
    Image.fromarray(gray.astype("i4")).save(path.with_suffix(".tif"))


def int32_of_16_bits(gray, path):
    Image.fromarray(gray.astype("i4") * 257).save(path.with_suffix(".tif"))


@pytest.mark.parametrize(
    "save", [transparent, transparent_in_palette, turned, int32, int32_of_16_bits]
)
def test_an_image_gives_the_hills_that_it_shows(tmp_path, save):
    save((CORNER * 255).astype("u1"), tmp_path / "land")
    with opened(file=next(tmp_path.iterdir())) as sim:
        found = heights(sim, [(3, 3), (3, -3), (-3, 3), (0, 0), (-3.9, 0)])
    assert found == pytest.approx([49 / 64, 7 / 64, 7 / 64, 1 / 4, 0], abs=0.02)


def test_a_scenes_known_heights_are_the_engines_until_the_terrain_moves():
    places = np.random.default_rng(0).uniform(-4.4, 4.4, (200, 2))
    with opened(seed=1, position=[0.3, -0.2, 0.1]) as sim:
        ground = Ground(sim.world, LiveSelection(sim.world, "ground", GROUND_LAYER))
        assert ground.heights_under(places) == pytest.approx(heights(sim, places), abs=2e-4)
        move(sim.world.client_id, sim.obstacles[0], (0, 1, 0.3))
        sim.world.refresh()
        assert ground.reread()
        assert ground.heights_under(places) == pytest.approx(heights(sim, places), abs=2e-4)
