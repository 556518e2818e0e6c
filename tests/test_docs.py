"""The manual's code and the examples, run as a reader would run them."""

import json
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sightbullet as sb
from sightbullet import rl
from tests import reference_page
from tests.benchmarks import hunts

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def python(tmp_path):
    def python(*words):
        command = [sys.executable, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return python


SNIPPETS = {
    f"{page.name}-{index}": (page, code)
    for page in PAGES
    for index, code in enumerate(blocks(page, "python") if page != reference_page.PAGE else ())
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_as_it_stands_and_prints_what_its_page_shows(python, name):
    page, code = SNIPPETS[name]
    output = python("-c", code)
    assert all(shown in output for shown in blocks(page, "text")), output


def test_the_reference_is_current_and_has_every_public_name():
    page = reference_page.PAGE.read_text("utf-8")
    assert page == reference_page.text(), "run: python -m tests.reference_page"
    names = {*sb.__all__, *rl.__all__} - {"__version__"}
    assert set(re.findall(r"^## `(\w+)`", page, re.M)) == names


def test_every_public_argument_is_described():
    for thing in reference_page.everything_public(reference_page.load()):
        sections = [part for part in thing.docstring.parsed if part.kind.value == "parameters"]
        described = {item.name.lstrip("*") for section in sections for item in section.value}
        assert described == {one.name for one in reference_page.arguments(thing)}, thing.path


def test_the_reference_defines_every_type_in_its_signatures_and_no_private_constructor():
    page = reference_page.PAGE.read_text("utf-8")
    defined = set(re.findall(r"^(?:##|-) `([A-Z]\w+)`", page, re.M))
    from_elsewhere = {"Any", "ArrayLike", "Callable", "Iterable", "Literal", "Mapping"}
    from_elsewhere |= {"NDArray", "None", "ParallelEnv", "Self", "Sequence"}
    assert reference_page.types_used(reference_page.load()) - defined - from_elsewhere == set()
    constructors = set(re.findall(r"^([A-Z]\w+)\(", page, re.M))
    assert {"Camera", "Link"} <= constructors and constructors.isdisjoint({"Image", "Snapshot"})


@pages_with("toml")
def test_a_pages_scenes_open(tmp_path, page):
    for text in blocks(page, "toml"):
        (tmp_path / "scene.toml").write_text(text)
        with sb.Simulation.open(tmp_path / "scene.toml") as sim:
            assert len(sim.creatures) == text.count("[[creatures]]")


def test_the_demo_pages_commands_run(python, tmp_path):
    for line in "".join(blocks(ROOT / "docs" / "demo.md", "sh")).splitlines():
        assert python("-m", *line.split())
    assert sorted(os.listdir(tmp_path)) == ["corridors.gif", "corridors.png"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / path).is_file()
        heading = f"# {anchor.replace('-', ' ')}\n"
        assert not anchor or heading in (page.parent / path).read_text("utf-8").lower()


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text("utf-8"))
    found = [p for p in paths if (ROOT / p).is_file() or (ROOT / "sightbullet" / p).is_file()]
    assert found == paths and paths


def test_the_husky_finds_all_but_the_hidden_mug(python):
    events = re.findall(r"s: (\w+ \w+)", python(EXAMPLES / "husky.py"))
    assert events == ["duck seen", "teddy seen", "duck lost", "teddy lost"]


def test_the_pandas_wrist_finds_the_cube_and_the_goal(python):
    assert "cube: visible goal: visible" in python(EXAMPLES / "panda_wrist.py")


def test_the_ridge_hides_the_far_marker_from_the_drone(python):
    assert python(EXAMPLES / "drone.py").splitlines()[1:4] == [
        "x = -6: west visible, east blocked",
        "x = 0: west visible, east visible",
        "x = 6: west blocked, east visible",
    ]


def test_the_arms_eye_finds_the_duck_behind_the_wall(python, tmp_path):
    assert re.search(r"first (?!visible)\w+, then 100%", python(EXAMPLES / "arm_with_an_eye.py"))
    assert (tmp_path / "arm.gif").stat().st_size > 10_000


def test_one_guard_hears_the_thief_and_both_corner_it(python, tmp_path):
    assert re.search(r"heard: \[False, True\]\ncornered", python(EXAMPLES / "guards.py"))
    assert (tmp_path / "guards.gif").stat().st_size > 10_000


def test_the_three_cameras_are_drawn(python, tmp_path):
    python(EXAMPLES / "real_cameras.py")
    assert (tmp_path / "real_cameras.png").stat().st_size > 100_000


def test_a_chain_poses_a_users_urdf(python):
    assert "is 0.0 mm" in python(EXAMPLES / "own_urdf.py")


def test_the_best_view_shows_the_cube_in_the_mug(python, tmp_path):
    some, best, camera = re.findall(r"\d+(?= of|%)", python(EXAMPLES / "next_best_view.py"))
    assert (0 < int(some) < 150, int(best) > 90, int(camera) > 90) == (True, True, True)
    assert (tmp_path / "best_view.png").stat().st_size > 10_000


def test_a_few_views_inspect_the_mug(python, tmp_path):
    views, share, _, reachable = map(int, re.findall(r"\d+", python(EXAMPLES / "inspect_a_mug.py")))
    assert 3 <= views <= 8 and reachable - 2 <= share <= reachable < 95  # it stands on a floor
    assert (tmp_path / "mug_views.png").stat().st_size > 10_000


def test_some_arm_poses_keep_the_duck_in_sight(python, tmp_path):
    output = python(EXAMPLES / "keep_in_sight.py")
    good, _, hidden = map(int, re.findall(r"\d+", output.splitlines()[0]))
    assert 20 < good < 500 and hidden > 5 and " 0% hidden" in output
    assert (tmp_path / "wrist_view.png").stat().st_size > 10_000


def test_coco_boxes_hold_their_objects_colours(python, tmp_path):
    python(EXAMPLES / "coco_labels.py")
    labels = json.loads((tmp_path / "dataset" / "labels.json").read_text())
    with Image.open(tmp_path / "dataset" / "1.png") as picture:
        red, _, blue = np.asarray(picture.convert("RGB"), int).transpose(2, 0, 1)
    is_object, boxed = red > blue + 25, np.zeros(red.shape, bool)  # the floor is blue and white
    first = [label for label in labels["annotations"] if label["image_id"] == 1]
    for x, y, width, height in (label["bbox"] for label in first):
        boxed[y : y + height, x : x + width] = True
    assert boxed[is_object].mean() > 0.999
    assert sum(label["area"] for label in first) == pytest.approx(is_object.sum(), rel=0.1)


def test_the_huskys_lidar_finds_all_but_the_husky(python, tmp_path):
    assert "bodies [0, 2, 3, 4, 5]" in python(EXAMPLES / "husky_lidar.py")
    assert (tmp_path / "lidar.png").stat().st_size > 10_000


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", hunts.EXAMPLES)
def test_a_hunter_finds_its_target_and_keeps_out_of_walls(name, seed):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, gap, is_found = pool.submit(hunts.run, name, seed).result()
    assert (is_found, seconds > 3, gap >= hunts.EXAMPLES[name]) == (True, True, True)


def test_the_scripted_policy_makes_five_times_the_catches_of_a_random_one():
    rollout = runpy.run_path(EXAMPLES / "rollouts.py")["rollout"]
    scripted, random = (sum(rollout(seed, mode) for seed in range(2)) for mode in (True, False))
    assert scripted >= 5 * max(random, 1)


JOIN_A_LOCAL_CLUSTER = """
import runpy, subprocess, sys
with runpy.run_path(sys.argv[1])["ray_at"]("local") as ray:
    address = ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:"), address
    subprocess.run([sys.executable, *sys.argv[1:], "--address", address], check=True)
"""


def test_rollouts_over_ray_give_the_serial_results(python):
    command = EXAMPLES / "rollouts.py", "--seeds", "3", "--actions", "200"
    serial = python(*command)
    assert len(set(re.findall(r"\d+", serial))) > 1  # so that a mix-up of seeds would show
    assert python(*command, "--address", "local") == serial
    assert python("-c", JOIN_A_LOCAL_CLUSTER, *command) == serial


def test_the_husky_maps_its_flat(python, tmp_path):
    share = int(re.search(r"(\d+)% of the bounds", python(EXAMPLES / "map_a_flat.py"))[1])
    assert share >= 88 and (tmp_path / "flat.png").stat().st_size > 10_000  # walls are the rest


def test_a_husky_drives_through_a_narrow_door(python, tmp_path):
    assert "arrived" in python(EXAMPLES / "husky_door.py") and (tmp_path / "door.png").is_file()
