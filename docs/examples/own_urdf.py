"""Use a Chain to solve inverse kinematics for your own URDF, an arm of ten universal joints."""

import math
import tempfile
from pathlib import Path

import pybullet as p

import sightbullet as sb

# Each section of the arm has a yaw joint about +Z, a pitch joint about -Y, and a 0.2 m rod.
# A rod's centre of mass is at its far end, so `getLinkState` reports the position of that end.
MASS = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
SECTION = """<link name="cross{n}"><inertial>{mass}</inertial></link>
<link name="rod{n}"><inertial><origin xyz="-0.2 0 0"/>{mass}</inertial></link>
<joint name="yaw{n}" type="continuous"><parent link="rod{parent}"/><child link="cross{n}"/>
<origin xyz="{joint_x} 0 0"/><axis xyz="0 0 1"/></joint>
<joint name="pitch{n}" type="continuous"><parent link="cross{n}"/><child link="rod{n}"/>
<axis xyz="0 -1 0"/></joint>"""
sections = []
for parent in range(10):
    joint_x = -0.2 if parent else 0  # the first joint is at the base, and the rest at a rod's end
    sections.append(SECTION.format(n=parent + 1, parent=parent, joint_x=joint_x, mass=MASS))

p.connect(p.DIRECT)
with tempfile.TemporaryDirectory() as folder:
    urdf = Path(folder, "arm.urdf")
    base = f'<link name="rod0"><inertial>{MASS}</inertial></link>'
    urdf.write_text(f'<robot name="arm">{base}{"".join(sections)}</robot>')
    robot = p.loadURDF(str(urdf), useFixedBase=True)

chain = sb.Chain(links=10, spacing=0.2, max_bend_deg=30)
goal = (-1.1, 0.9, 0.8)
chain.reach(goal, direction=(0, 0, 1))
for joint, angle in enumerate(chain.universal_angles.ravel()):
    p.resetJointState(robot, joint, angle)
tip_position = p.getLinkState(robot, 19)[0]  # link 19 is the last rod
print(f"\nits tip is {math.dist(tip_position, goal) * 1000:.1f} mm from the goal")
