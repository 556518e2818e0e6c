"""How true a dynamic body stays: python -m tests.benchmarks.bodies"""

import sightbullet as sb
from tests.helpers import driving


def in_a_new_world(course, links):
    with sb.World.connect() as world:
        driving.set_physics(world.client_id)
        return course(world, links)


def main():
    print("| Links | Past a joint limit | Into a wall | Tail off the closed form |")
    print("|---|---|---|---|")
    missed = False
    for links in driving.CIRCLES:
        _, bend, depth = in_a_new_world(driving.round_a_wall, links)
        error = in_a_new_world(driving.tail_error, links)
        print(f"| {links} | {bend:.2f}° | {depth * 1000:.2f} mm | {error:.1%} |")
        missed |= bend > 2 or depth > 0.002 or error > 0.05
    raise SystemExit("Missed a target" if missed else 0)


if __name__ == "__main__":
    main()
