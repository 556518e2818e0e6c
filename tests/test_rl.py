"""The wrapper and the two environments, by Farama's checkers and by their behaviour."""

import gymnasium
import numpy as np
import panda_gym  # noqa: F401  (registers its environments)
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import sightbullet as sb
from sightbullet.rl import SightObservation, parallel_env
from tests.contract import SCENES
from tests.shapes import ball, box, move

HUNT = "sightbullet.rl:sightbullet/Hunt-v0"
pytestmark = pytest.mark.filterwarnings("ignore:.*Hunt-v0 is out of date")
strict = pytest.mark.filterwarnings("error", "ignore:.*Hunt-v0 is out of date")


class Still(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 1, {}

    def step(self, action):
        return 1, 0, False, False, {}


def test_the_table_holds_the_nearest_seen_and_leaks_nothing(client, world):
    hidden, wall = ball(client, (0, 4, 0)), box(client, (0, 2.1, 0), (0.3, 0.1, 1))
    world.tag("fruit", hidden, ball(client, (-3, 4, 0)), ball(client, (4, 6, 0)))
    world.tag("foes", ball(client, (1, 2, 0.5)))
    world.tag("walls", wall)
    sight = sb.Sight(world, sb.Cone(), ["fruit", "foes"], "walls")
    setup, layers = (lambda _: (sight, sb.Pose.from_yaw((0, 0, 0), np.pi / 2))), ["fruit", "foes"]
    env = SightObservation(Still(), setup, [*layers, "walls"], slots=2, rays=3)
    seen, _ = env.reset()
    assert seen in env.observation_space
    assert seen["sight_targets"] == pytest.approx(np.array([[2, -1, 0.5, 1, 1], [4, 3, 0, 1, 0]]))
    assert seen["sight_rays"] == pytest.approx(np.array([[10, -1], [2, 2], [10, -1]]), abs=0.003)
    assert (seen["observation"], seen["sight_count"], *seen["sight_mask"]) == (1, 3, 1, 1)

    roomy = SightObservation(Still(), setup, layers, slots=5)
    before, _ = roomy.reset()
    move(client, hidden, (0.1, 3, 0))
    np.testing.assert_equal(roomy.step(0)[0], before)
    assert before["sight_mask"].tolist() == [1, 1, 1, 0, 0]
    assert not before["sight_targets"][3:].any()


def test_the_wrapper_follows_a_pandas_cube_through_resets():
    def overhead(env):
        sim = env.unwrapped.sim
        sight = sb.Sight(sb.World(sim.physics_client), sb.Cone(), [sim._bodies_idx["object"]])
        return sight, sb.Pose((1, 0, 0.5), (0, 0, 1, 0))

    with SightObservation(gymnasium.make("PandaPush-v3"), overhead, rays=4) as env:
        for seed in range(4):
            env.reset(seed=seed)
            seen = env.step(np.zeros(3))[0]
            x, y, z = seen["achieved_goal"]
            assert seen in env.observation_space
            assert seen["sight_targets"][0] == pytest.approx([1 - x, -y, z - 0.5, 1, -1], abs=1e-4)


@strict
@pytest.mark.parametrize("scene", SCENES)
def test_hunt_passes_gymnasiums_checker(scene):
    with gymnasium.make(HUNT, scene=scene) as env:
        check_env(env.unwrapped, skip_render_check=True)


@strict
def test_hide_and_seek_passes_pettingzoos_checkers():
    env = parallel_env(max_cycles=25)
    parallel_api_test(env, num_cycles=30)
    env.close()
    parallel_seed_test(lambda: parallel_env("reef", max_cycles=25))


@strict
@pytest.mark.parametrize("make", [lambda **o: gymnasium.make(HUNT, **o), parallel_env])
def test_an_environment_renders_frames_and_closes_twice(make):
    env = make(render_mode="rgb_array")
    env.reset(seed=0)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((480, 720, 3), np.uint8)
    assert (np.abs(frame - np.array([26, 89, 255])) < 45).all(2).sum() > 200  # the cone
    env.close()
    env.close()


def test_hide_and_seek_rewards_who_sees_whom(tmp_path):
    (tmp_path / "game.toml").write_text(
        "format = 1\nprey = [{ position = [3, 0] }, { position = [0, 5] }]\n"
        "creatures = [{ position = [0, 0] }, { position = [-5, -4], yaw_deg = -90 }]"
    )
    env = parallel_env(tmp_path / "game.toml", max_cycles=1)
    env.reset(seed=0)
    seen, rewards, _, over, _ = env.step(dict.fromkeys(env.agents, (0, 0)))
    env.close()
    assert rewards == {"seeker_0": 1, "seeker_1": -1, "hider_0": -1, "hider_1": 1}
    assert all(seen[name] in env.observation_space(name) for name in rewards)
    assert all(over.values()) and env.agents == []


@pytest.mark.parametrize("action", [(np.nan, 0), (1,), "left", None])
def test_a_bad_action_is_refused(action):
    with gymnasium.make(HUNT).unwrapped as env:
        env.reset(seed=0)
        with pytest.raises(sb.InvalidValueError, match="action"):
            env.step(action)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_worker_processes_give_the_serial_results(context):
    def rollout(mode, **options):
        envs = gymnasium.make_vec(HUNT, 2, mode, options)
        envs.reset(seed=5)
        results = [envs.step(np.float32([[1, 0.3], [1, 0]])) for _ in range(10)]
        envs.close()
        return results

    np.testing.assert_equal(rollout("async", context=context), rollout("sync"))
