"""Calibrations in each distortion model, and OpenCV's projection as the truth for them."""

import cv2
import numpy as np

import sightbullet as sb
from tests.helpers.shapes import Shape

# Each has a focal length in image widths, and coefficients of a typical size.
CALIBRATIONS = {
    "plumb_bob": (0.62, (-0.28, 0.074, 0.0012, -0.0009, 0.002)),
    "rational_polynomial": (0.5, (0.62, -2.7, 0.0006, -0.0003, 1.6, 0.5, -2.5, 1.53)),
    "equidistant": (0.27, (-0.007, 0.043, -0.011, 0.0009)),
}


def intrinsics(focal_length, width, height):
    fx = focal_length * width
    return np.array([[fx, 0, 0.51 * width], [0, 1.02 * fx, 0.48 * height], [0, 0, 1]])


def calibrated(world, model, width=160, height=120, **options):
    focal_length, distortion = CALIBRATIONS[model]
    matrix = intrinsics(focal_length, width, height)
    options = {"distortion": distortion, "model": model} | options
    return sb.Camera.from_intrinsics(world, matrix, width, height, **options)


def closed_room(client):
    """Six walls, 2 m from the origin."""
    centers = np.vstack([np.eye(3), -np.eye(3)])
    return [Shape("box", tuple(3 - 2.9 * abs(c)), 2.1 * c).build(client) for c in centers]


def in_camera_frame(image, points):
    extrinsics = np.asarray(image.eye.extrinsics)
    return points @ extrinsics[:3, :3].T + extrinsics[:3, 3]


def opencv_pixels(points, matrix, model, distortion):
    """For points (n, 3) in OpenCV's camera frame. OpenCV's fisheye ends at 90 degrees."""
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    zero = np.zeros(3)
    return project(points[:, None], zero, zero, matrix, np.array(distortion, float))[0][:, 0]


def fisheye_pixels(points, matrix, distortion):
    """The published formula, which holds beyond 90 degrees too."""
    radii = np.hypot(*points[:, :2].T)
    angles = np.arctan2(radii, points[:, 2])
    distorted = angles + sum(k * angles ** (2 * n + 3) for n, k in enumerate(distortion))
    on_plane = points[:, :2] * (distorted / np.maximum(radii, 1e-300))[:, None]
    return on_plane * np.diag(matrix)[:2] + matrix[:2, 2]


def reprojection_error(image, matrix, model, distortion):
    """The farthest that any pixel's point projects from that pixel."""
    rows, columns = (image.body >= 0).nonzero()
    points, pixels = in_camera_frame(image, image.points[rows, columns]), np.c_[columns, rows]
    is_ahead = points[:, 2] > 1e-3
    errors = [opencv_pixels(points[is_ahead], matrix, model, distortion) - pixels[is_ahead]]
    errors.append(image.project(image.points[rows, columns]) - pixels)
    if model == "equidistant":
        errors.append(fisheye_pixels(points, matrix, distortion) - pixels)
    return np.linalg.norm(np.vstack(errors), axis=1).max()
