"""A chain poses a hinged URDF of your own, here a tug with five carts, from its joint angles."""

import math
import tempfile
from pathlib import Path

import pybullet as p

import sightbullet as sb

# A cart hinges at its front, about +Z, and its centre of mass marks where the next one hinges.
CART = """<link name="cart{n}"><inertial><origin xyz="-0.5 0 0"/><mass value="1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><origin xyz="-0.3 0 0"/><geometry><box size="0.4 0.3 0.2"/></geometry></collision></link>
<joint name="hitch{n}" type="continuous"><parent link="{parent}"/><child link="cart{n}"/>
<origin xyz="{back} 0 0"/><axis xyz="0 0 1"/></joint>"""
carts = [
    CART.format(n=n, parent=f"cart{n - 1}" if n else "tug", back=-0.5 * bool(n)) for n in range(5)
]

p.connect(p.DIRECT)
with tempfile.TemporaryDirectory() as folder:
    urdf = Path(folder, "train.urdf")
    urdf.write_text(f'<robot name="train"><link name="tug"/>{"".join(carts)}</robot>')
    train = p.loadURDF(str(urdf), useFixedBase=True)

chain, worst = sb.Chain(links=5, spacing=0.5, max_bend_deg=40), 0
for x in (step / 50 for step in range(400)):
    chain.follow(sb.Pose.from_yaw((x, 1 - math.cos(x), 0), math.atan(math.sin(x))))
    p.resetBasePositionAndOrientation(train, chain.head.position, chain.head.orientation)
    for joint, (yaw, _, _) in enumerate(chain.joint_angles):
        p.resetJointState(train, joint, yaw)
    worst = max(worst, math.dist(p.getLinkState(train, 4)[0], chain.positions[-1]))
print(f"\nthe last cart stayed within {worst * 1000:.2f} mm of the chain")
