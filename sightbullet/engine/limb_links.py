"""The PyBullet links of legs and fins, which are kinematic and hang from a chain's links.

In these functions, `side` is 1 for a limb on the left and -1 for one on the right.
"""

import math
from pathlib import Path

import pybullet

from sightbullet.engine import building
from sightbullet.engine.building import RGB
from sightbullet.engine.multibody import LinkSpec
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import ORIGIN, Quat, Vec

# The rotation that lays a capsule, which PyBullet builds along Z, along the Y axis.
_ROTATION_FROM_Z_TO_Y = vectors.from_axis_angle((1.0, 0.0, 0.0), math.pi / 2)
_FIN_MESH_PATH = Path(__file__).with_name("fin.obj")


def leg_link_specs(
    client: int,
    hip: Vec,
    side: float,
    segment_length: float,
    radii: tuple[float, float],
    color: RGB,
) -> list[LinkSpec]:
    """Return a leg's three links: a hip without shapes, a thigh and a shin, with these `radii`.

    With its hinges at 0, the leg points straight out sideways. Positive angles swing the hip
    forward, lift the thigh, and bend the knee downward.
    """
    offset = (0.0, side * segment_length / 2, 0.0), _ROTATION_FROM_Z_TO_Y
    thigh_shapes, shin_shapes = (
        building.create_shapes(client, "capsule", [radius, segment_length], color, offset)
        for radius in radii
    )
    hinge = pybullet.JOINT_REVOLUTE
    knee = 0.0, side * segment_length, 0.0
    return [
        LinkSpec(hinge, joint_position=hip, joint_axis=(0, 0, -side)),
        LinkSpec(hinge, 0.0, *thigh_shapes, joint_axis=(side, 0, 0)),
        LinkSpec(hinge, 0.0, *shin_shapes, joint_position=knee, joint_axis=(-side, 0, 0)),
    ]


def fin_link_spec(
    client: int, root: Vec, hinge_axis: Vec, orientation: Quat, length: float, color: RGB
) -> LinkSpec:
    """Return a fin on a hinge. Unless `orientation` turns the fin, it lies flat and points back."""
    shape_ids = building.create_mesh_shapes(
        client, _FIN_MESH_PATH, length, color, (ORIGIN, orientation)
    )
    return LinkSpec(
        pybullet.JOINT_REVOLUTE, 0.0, *shape_ids, joint_position=root, joint_axis=hinge_axis
    )
