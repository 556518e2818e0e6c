"""`verify=True` and `Patch.report`."""

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from sightbullet.patch.tiny_renderer.renderer import Renderer
from tests.conftest import host_client
from tests.helpers.rendering import RENDERER, projection
from tests.helpers.shapes import load
from tests.patch.comparing import EYE

SHOT = 40, 30, EYE.view_matrix, projection()


def test_a_report_counts_frames_and_fallbacks_by_reason():
    with sb.patch_pybullet() as patch, host_client() as client:
        assert patch.report() == sb.PatchReport(0, {}, None, None)
        p.getCameraImage(*SHOT, physicsClientId=client)
        with pytest.warns(sb.SightBulletWarning) as warnings:
            for _ in range(2):
                p.getCameraImage(*SHOT[:3], np.eye(4).ravel(), physicsClientId=client)
    report = patch.report()
    ((reason, count),) = report.fallbacks.items()
    assert (report.frames, count, report.agreement, report.speedup) == (3, 2, None, None)
    assert [str(warning.message).endswith(reason) for warning in warnings] == [True]
    assert str(report).split() == [
        "Frames",
        "3",
        "Left",
        "to",
        "PyBullet",
        "2",
        "2",
        "since",
        *reason.split(),
    ]


def test_verifying_returns_pybullets_frame_and_measures_the_difference(monkeypatch):
    def draw_with_ten_wrong_rows(renderer, request):
        colors, depths, ids = real_draw(renderer, request)
        colors[:4, :, 1] ^= 8
        depths[4:7] -= 0.001
        ids[7:10] += 1
        return colors, depths, ids

    real_draw = Renderer.draw
    with sb.patch_pybullet(verify=True) as patch, host_client() as client:
        load(client, "duck_vhacd.urdf", globalScaling=9)
        p.getCameraImage(*SHOT, physicsClientId=client)
        assert patch.report().agreement == 1 and patch.report().speedup > 0
        monkeypatch.setattr(Renderer, "draw", draw_with_ten_wrong_rows)
        replies = [draw(*SHOT, physicsClientId=client) for draw in (p.getCameraImage, RENDERER)]
    assert all(map(np.array_equal, *replies))
    assert patch.report().agreement == pytest.approx(50 / 60)
    assert "Matching pixels   83.333%" in str(patch.report())


def test_verifying_ends_with_its_block_and_keeps_the_light():
    with sb.patch_pybullet() as outer, host_client() as client:
        load(client, "cube.urdf")
        p.getCameraImage(*SHOT, lightAmbientCoeff=0.1, physicsClientId=client)
        with sb.patch_pybullet(verify=True):
            p.getCameraImage(*SHOT, flags=p.ER_NO_SEGMENTATION_MASK, physicsClientId=client)
        verified = outer.report()
        p.getCameraImage(*SHOT, physicsClientId=client)
    assert (verified.agreement, outer.report().speedup) == (1, verified.speedup)


def test_verifying_needs_the_camera():
    with pytest.raises(sb.InvalidValueError, match="verify"):
        sb.patch_pybullet(camera=False, verify=True)
    assert p.getCameraImage is RENDERER
