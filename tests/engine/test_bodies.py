"""Reading bodies from PyBullet."""

import numpy as np
import pybullet as p
import pytest

from sightbullet.engine import bodies


def test_a_bodys_aabb_covers_its_links_although_its_base_has_no_collider(client):
    husky = p.loadURDF("husky/husky.urdf", physicsClientId=client)
    low, high = bodies.body_aabb(client, husky)
    assert np.subtract(high, low)[:2] == pytest.approx((0.99, 0.67), abs=0.05)
