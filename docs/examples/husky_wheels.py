"""The wheel arithmetic of a Husky, a skid-steer robot. The other Husky examples import this."""

import pybullet as p

WHEELS = 2, 3, 4, 5  # joint indices: front left, front right, rear left, rear right
WHEEL_RADIUS = 0.178  # metres
HALF_TRACK = 0.285  # metres from the robot's centre line to each wheel
TURN_GAIN = 3  # proportional gain on the error in the turn rate


def drive(husky, speed, turn_rate):
    """Set the wheel motors for a speed in m/s and a turn rate in rad/s."""
    # A skid-steer robot turns more slowly than its wheel speeds imply, so feed back the error.
    _, (_, _, measured_turn_rate) = p.getBaseVelocity(husky)
    turn_rate += TURN_GAIN * (turn_rate - measured_turn_rate)
    left = (speed - turn_rate * HALF_TRACK) / WHEEL_RADIUS
    right = (speed + turn_rate * HALF_TRACK) / WHEEL_RADIUS
    p.setJointMotorControlArray(
        husky, WHEELS, p.VELOCITY_CONTROL, targetVelocities=[left, right] * 2, forces=[100] * 4
    )
