"""The front wall of a 3 m room, its two eyes, and its path through the scene. Lengths are in metres."""

from collections.abc import MutableSequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from vtkmodules.vtkCommonCore import vtkMath

WALL_SIZE = 3.0
WALL_DISTANCE = 1.5
HEAD_POSITION = np.array([0.0, 1.7, 0.0])
EYE_SEPARATION = 0.063
EYE_POSITIONS = [HEAD_POSITION + [side * EYE_SEPARATION / 2, 0, 0] for side in (-1, 1)]
# VTK has no reversed depth, so a nearer plane makes distant surfaces fight for depth.
NEAR_DISTANCE = 0.5
FAR_DISTANCE = 100_000.0


def read_camera_path(path: Path) -> list[NDArray[np.float64]]:
    """Returns the 4x4 transform from room space to scene space for each row of a path file."""
    transforms = []
    for row in np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2):
        x, y, z, w = row[4:]
        rotation: MutableSequence[MutableSequence[float]] = [[0.0] * 3 for _ in range(3)]
        vtkMath.QuaternionToMatrix3x3([w, x, y, z], rotation)
        transform = np.eye(4)
        transform[:3, :3] = rotation
        transform[:3, 3] = row[1:4]
        transforms.append(transform)
    return transforms


def compute_projection(eye_position: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the off-axis projection through the wall, with depths from -1 to 1."""
    scale = 2 * WALL_DISTANCE / WALL_SIZE
    shift = 2 * (np.array([0, WALL_SIZE / 2, 0]) - eye_position) / WALL_SIZE
    depth_range = FAR_DISTANCE - NEAR_DISTANCE
    depth_scale = -(FAR_DISTANCE + NEAR_DISTANCE) / depth_range
    depth_offset = -2 * FAR_DISTANCE * NEAR_DISTANCE / depth_range
    return np.array(
        [
            [scale, 0, shift[0], 0],
            [0, scale, shift[1], 0],
            [0, 0, depth_scale, depth_offset],
            [0, 0, -1, 0],
        ]
    )


def compute_side_planes(scene_from_room: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the four sides of the head's frustum in scene space, with inward unit normals."""
    head_from_room = np.eye(4)
    head_from_room[:3, 3] = -HEAD_POSITION
    rows = compute_projection(HEAD_POSITION) @ head_from_room @ np.linalg.inv(scene_from_room)
    planes = np.array([rows[3] + sign * rows[axis] for axis in (0, 1) for sign in (-1, 1)])
    return np.asarray(planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True))


def compute_focal_length_pixels(width: int, height: int) -> float:
    """Returns the number of pixels that one metre covers at a distance of one metre."""
    return max(width / 2, height) / WALL_SIZE * WALL_DISTANCE
