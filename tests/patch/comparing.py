"""Drawing one frame with the patch and with the real renderer, on the same client."""

import pybullet as p

import sightbullet as sb
from tests.helpers.rendering import RENDERER, drawn_pixels, mismatches, projection

EYE = sb.Pose.look_at((1.3, 0.9, 1.1), (0, 0, 0))


def both(client, view=EYE.view_matrix, lens=None, **options):
    arguments = 96, 72, view, lens or projection(aspect=4 / 3)
    ours = p.getCameraImage(*arguments, **options, physicsClientId=client)
    return RENDERER(*arguments, **options, physicsClientId=client), ours


def assert_alike(theirs, ours, share=0.003):
    assert mismatches(theirs, ours).sum() <= share * drawn_pixels(theirs, ours).sum()
    assert drawn_pixels(theirs, ours).sum() > 150
