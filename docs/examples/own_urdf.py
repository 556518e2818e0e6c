"""A chain solves the pose of a URDF of your own: here an arm of ten universal joints."""

import math
import tempfile
from pathlib import Path

import pybullet as p

import sightbullet as sb

# A section yaws about +Z and then pitches about -Y. Its centre of mass marks its far end.
MASS = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
SECTION = """<link name="cross{n}"><inertial>{mass}</inertial></link>
<link name="rod{n}"><inertial><origin xyz="-0.2 0 0"/>{mass}</inertial></link>
<joint name="yaw{n}" type="continuous"><parent link="rod{parent}"/><child link="cross{n}"/>
<origin xyz="{back} 0 0"/><axis xyz="0 0 1"/></joint>
<joint name="pitch{n}" type="continuous"><parent link="cross{n}"/><child link="rod{n}"/>
<axis xyz="0 -1 0"/></joint>"""
sections = [SECTION.format(n=n + 1, parent=n, back=-0.2 * bool(n), mass=MASS) for n in range(10)]

p.connect(p.DIRECT)
with tempfile.TemporaryDirectory() as folder:
    urdf = Path(folder, "arm.urdf")
    base = f'<link name="rod0"><inertial>{MASS}</inertial></link>'
    urdf.write_text(f'<robot name="arm">{base}{"".join(sections)}</robot>')
    robot = p.loadURDF(str(urdf), useFixedBase=True)

chain, goal = sb.Chain(links=10, spacing=0.2, max_bend_deg=30), (-1.1, 0.9, 0.8)
chain.reach(goal, direction=(0, 0, 1))
for joint, angle in enumerate(chain.universal_angles.ravel()):
    p.resetJointState(robot, joint, angle)
print(f"\nits tip is {math.dist(p.getLinkState(robot, 19)[0], goal) * 1000:.1f} mm from the goal")
