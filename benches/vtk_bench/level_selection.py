"""Culls and selects levels of detail by the rules of OpenSceneGraph, once for both eyes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scene_file import Tile

# Objects narrower than this are culled.
SMALL_FEATURE_PIXELS = 2.0


@dataclass
class View:
    position: NDArray[np.float32]
    # The sides of the frustum, as rows of an inward normal and an offset.
    planes: NDArray[np.float32]
    focal_length_pixels: float
    is_full_detail: bool


@dataclass
class BoundingSpheres:
    """The bounds of instances of tiles, in scene space."""

    # Three rows, of X, Y and Z, which NumPy processes faster than three columns.
    centers: NDArray[np.float32]
    radii: NDArray[np.float32]
    # The largest scale factor of each instance.
    scales: NDArray[np.float32]

    def select_visible(self, view: View) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Returns the indices of the visible spheres, and their distances in mesh units."""
        offsets = self.centers - view.position[:, None]
        distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
        min_pixels = 0.0 if view.is_full_detail else SMALL_FEATURE_PIXELS
        indices = np.flatnonzero(
            2 * view.focal_length_pixels * self.radii >= min_pixels * distances
        )
        plane_distances = view.planes[:, :3] @ self.centers[:, indices] + view.planes[:, 3:]
        indices = indices[plane_distances.min(axis=0) >= -self.radii[indices]]
        if view.is_full_detail:
            return indices, np.zeros(len(indices), np.float32)
        return indices, distances[indices] / self.scales[indices]


def transform_bounds(tile: Tile, transforms: NDArray[np.float32]) -> BoundingSpheres:
    centers = transforms[:, :3, :3] @ tile.center + transforms[:, :3, 3]
    scales = np.linalg.norm(transforms[:, :3, :3], axis=1).max(axis=1)
    return BoundingSpheres(centers=centers.T.copy(), radii=tile.radius * scales, scales=scales)


def concatenate_bounds(bounds: list[BoundingSpheres]) -> BoundingSpheres:
    return BoundingSpheres(
        centers=np.hstack([spheres.centers for spheres in bounds]),
        radii=np.hstack([spheres.radii for spheres in bounds]),
        scales=np.hstack([spheres.scales for spheres in bounds]),
    )
