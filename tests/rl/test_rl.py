"""The wrapper and the environments, by Farama's checkers and by their behaviour."""

import copy
import gc
import pickle

import gymnasium
import numpy as np
import panda_gym  # noqa: F401  (registers its environments)
import pybullet as p
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import sightbullet as sb
from sightbullet.rl import FlatHuntEnv, HuntEnv, SightObservation, parallel_env
from tests.helpers import policies
from tests.helpers.contract import SCENES
from tests.helpers.shapes import ball, box, move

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
    assert (np.abs(frame - np.array([26, 89, 255])) < 45).all(2).sum() > 100  # the edges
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


@pytest.mark.parametrize(
    "action",
    [
        (np.nan, 0),
        (1,),
        "left",
        None,
        {0: 1, 1: 0},
        {0.5, 1},
        b"ab",
        np.ones((2, 1)),
        1,
        ("1", "0"),
    ],
)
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


DUEL = {
    "format": 1,
    "creatures": [{"position": [0, 0], "speed": 2}],
    "prey": [{"position": [3, 1], "speed": 0}],
    "obstacles": [{"shape": "box", "size": [0.2, 1, 1], "position": [4.1, -0.2, 0.5]}],
}


def test_hunt_v0_pays_1_for_a_catch_and_nothing_else():
    with HuntEnv(DUEL | {"prey": [{"position": [1.95, 0], "speed": 0}]}) as env:
        env.reset(seed=0)
        assert [env.step((1, 0))[1] for _ in range(10)] == [0] * 7 + [1, 0, 0]


@pytest.mark.parametrize("kind", [HuntEnv, FlatHuntEnv])
def test_the_observed_joint_angles_are_those_between_the_links(kind):
    with kind(DUEL) as env:
        env.reset(seed=0)
        seen = [env.step((1, 0.8)) for _ in range(8)][-1][0]
        rods = np.diff(env.simulation.creatures[0].positions[:, :2] @ (1, 1j))
    yaws = seen["joint_angles"][:, 0] if kind is HuntEnv else seen[-13:-1] * np.radians(30)
    assert yaws[1:] == pytest.approx(np.angle(rods[1:] / rods[:-1]), abs=1e-5)
    assert yaws.min() < -0.2


def test_hunt_v1_observes_scaled_geometry_and_its_reward_is_the_sum_of_its_parts():
    with gymnasium.make(policies.HUNT, scene=DUEL, slots=2, rays=3) as env:
        seen, _ = env.reset(seed=0)
        target = 1, np.hypot(3, 1) / 6, np.degrees(np.arctan2(1, 3)) / 50
        assert seen[:9] == pytest.approx([*target, 0, 0, 0, 1, 4 / 6, 1], abs=1e-3)
        assert (seen.dtype, env.observation_space.low.min(), env.observation_space.high.max()) == (
            np.float32,
            -1,
            1,
        )
        _, reward, _, _, info = env.step((1, 0))
        parts = {"catch": 0, "approach": 0.05 * 3 / np.hypot(3, 1), "move": 0.01, "blocked": 0}
        assert {name: info[f"reward_{name}"] for name in parts} == pytest.approx(parts, abs=1e-4)
        assert reward == pytest.approx(sum(parts.values()), abs=1e-4)
        seen, reward, *_ = [env.step((1, 0)) for _ in range(25)][-1]
        assert (seen[-1], reward) == (1, pytest.approx(-0.02, abs=1e-3))  # head-on at the wall


@strict
@pytest.mark.parametrize("scene", SCENES)
def test_hunt_v1_passes_gymnasiums_checker(scene):
    with gymnasium.make(policies.HUNT, scene=scene) as env:
        check_env(env.unwrapped, skip_render_check=True)


def test_hunt_v1_is_seldom_stuck_and_can_be_played_from_its_observation():
    assert policies.stuck_share(1000) <= 0.2
    with gymnasium.make(policies.HUNT, max_episode_steps=600) as env:
        seen, _ = env.reset(seed=0)
        for _ in range(600):
            seen, _, _, _, info = env.step(policies.scripted(seen))
            assert seen in env.observation_space
    assert info["catches"] >= 6


@strict
@pytest.mark.parametrize("scene", ["arena", "reef"])
def test_flat_hide_and_seek_has_one_space_and_a_state(scene):
    env = parallel_env(scene, flat=True, max_cycles=10)
    parallel_api_test(env, num_cycles=12)
    seen, _ = env.reset(seed=0)
    for spaces in (env.observation_space, env.action_space):
        assert all(spaces(agent) == spaces("seeker_0") for agent in env.agents)
    assert (seen["seeker_0"][-1], seen["hider_0"][-1]) == (1, 0)
    assert env.state() in env.state_space
    hider = env.unwrapped.simulation.prey[0].pose
    assert env.state()[6:12] * (8 if scene == "arena" else 6, 0, 0, 1, 1, 1) == pytest.approx(
        [hider.position[0], 0, 0, *hider.forward], abs=1e-5
    )
    env.close()


def test_both_take_a_reward_function():
    with gymnasium.make(
        policies.HUNT, scene=DUEL, reward=lambda sim, info: sim.time + info["reward_move"]
    ) as env:
        env.reset(seed=0)
        assert env.step((1, 0))[1] == pytest.approx(0.11)
    env = parallel_env(DUEL, reward=lambda sim, info: len(info["agent"]) * info["winning"])
    env.reset(seed=0)
    assert env.step(dict.fromkeys(env.agents, (0, 0)))[1] == {"seeker_0": 8, "hider_0": 0}


@pytest.mark.parametrize("make", [HuntEnv, FlatHuntEnv, parallel_env])
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]
)
def test_a_copy_has_a_world_of_its_own_which_is_freed_with_it(make, duplicate):
    env = make(DUEL, rays=3)
    twin = duplicate(env)
    np.testing.assert_equal(twin.reset(seed=1), env.reset(seed=1))
    client, twin = twin.simulation.world.client_id, None
    gc.collect()
    assert (p.isConnected(client), p.isConnected(env.simulation.world.client_id)) == (0, 1)


@pytest.mark.parametrize("make", [HuntEnv, parallel_env])
def test_an_unknown_reset_option_is_refused(make):
    with pytest.raises(sb.NotFoundError, match="reset option 'difficulty'"):
        make(DUEL).reset(options={"difficulty": 2})


def test_the_wrapper_takes_a_camera_and_a_lidar_and_never_copies_its_setup(client, world):
    class Owner:
        def __deepcopy__(self, memo):
            raise AssertionError("copied")

        def setup(self, env):
            eye, camera = sb.Pose((0, 0, 0)), sb.Camera(world, sb.Frustum(flat=True), 6, 4)
            return [(camera, eye), (sb.Lidar(world, [0, 180], range=7), eye)]

    wall, host = box(client, (2.1, 0, 0), (0.1, 9, 9)), Still()
    host.spec = gymnasium.envs.registration.EnvSpec("Still-v0")
    env = SightObservation(host, Owner().setup, slots=0, camera=(4, 6), lidar=(1, 2))
    assert gymnasium.wrappers.RecordEpisodeStatistics(env).spec
    seen, _ = env.reset()
    assert seen in env.observation_space
    assert seen["camera_depth"] == pytest.approx(np.full((4, 6), 2))
    assert ((seen["camera_body"] == wall).all(), seen["lidar_ranges"].tolist()) == (True, [[2, 7]])
    with pytest.raises(sb.InvalidValueError, match=r"a Camera of \(6, 4\)"):
        SightObservation(Still(), Owner().setup, slots=0, camera=(6, 4), lidar=(1, 2)).reset()


def test_colour_is_an_image_space_that_holds_the_cameras_rgb():
    def setup(env):
        camera = sb.Camera(sb.World(env.unwrapped.sim.physics_client), sb.Frustum(), 48, 36)
        return camera, sb.Pose.look_at((0.6, 0, 0.5), (0, 0, 0))

    host = gymnasium.make("panda_gym:PandaPush-v3")
    with SightObservation(host, setup, slots=0, camera=(36, 48), color=True) as env:
        observation, (camera, eye) = env.reset(seed=0)[0], setup(env)
        assert env.observation_space["camera_rgb"] == gymnasium.spaces.Box(
            0, 255, (36, 48, 3), np.uint8
        )
        assert np.array_equal(observation["camera_rgb"], camera.capture(eye).rgb)
        assert observation in env.observation_space and observation["camera_rgb"].std() > 10
        with pytest.raises(sb.InvalidValueError, match="with color=True"):
            SightObservation(host, setup, color=True)
