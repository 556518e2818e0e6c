"""Terrain in scene files. Heights are read by the engine's rays."""

import numpy as np
import pybullet as p
import pytest
from PIL import Image

import sightbullet as sb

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
