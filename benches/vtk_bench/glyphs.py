"""Draws the meshes that have many instances, with vtkGlyph3DMapper."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkMath
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkRenderingCore import vtkGlyph3DMapper

from actors import (
    ActorFactory,
    count_primitives,
    create_points,
    create_poly_data,
    create_texture,
    get_channel_count,
)
from level_selection import View, transform_bounds
from scene_file import Level, Mesh, Tile


@dataclass
class Poses:
    translations: NDArray[np.float32]
    # In the order W, X, Y, Z.
    quaternions: NDArray[np.float32]
    scales: NDArray[np.float32]


def decompose_transforms(transforms: NDArray[np.float32]) -> Poses:
    """`transforms` must neither shear nor mirror."""
    scales = np.linalg.norm(transforms[:, :3, :3], axis=1)
    quaternions = np.empty((len(transforms), 4), np.float32)
    quaternion = [0.0] * 4
    for index, rotation in enumerate(transforms[:, :3, :3] / scales[:, None, :]):
        vtkMath.Matrix3x3ToQuaternion(rotation.tolist(), quaternion)
        quaternions[index] = quaternion
    return Poses(translations=transforms[:, :3, 3], quaternions=quaternions, scales=scales)


class GlyphActor:
    """The instances of one level."""

    def __init__(self, mesh: Mesh, level: Level, factory: ActorFactory) -> None:
        self.primitive_count = count_primitives(level)
        self.instance_indices: NDArray[np.intp] = np.empty(0, np.intp)
        source = create_poly_data(level)
        self.mapper = vtkGlyph3DMapper()
        self.mapper.SetSourceData(source)
        self.mapper.SetOrientationModeToQuaternion()
        self.mapper.SetOrientationArray("quaternions")
        self.mapper.SetScaleModeToScaleByVectorComponents()
        self.mapper.SetScaleArray("scales")
        self.mapper.ScalarVisibilityOff()
        self.actor = factory.create_actor(mesh, level, self.mapper)

        # The mapper ignores the vertex colours of its source, so a palette texture replaces them.
        colors = level.colors[:, : get_channel_count(mesh)]
        palette, palette_indices = np.unique(colors, axis=0, return_inverse=True)
        if len(palette) == 1 or mesh.image_index is not None:
            self.actor.GetProperty().SetColor(*(colors[:, :3].mean(axis=0) / 255))
            self.actor.GetProperty().SetOpacity(colors[0, 3] / 255 if colors.shape[1] == 4 else 1)
        else:
            uvs = np.full((len(colors), 2), 0.5, np.float32)
            uvs[:, 0] = (palette_indices + 0.5) / len(palette)
            source.GetPointData().SetTCoords(numpy_to_vtk(uvs))
            self.actor.SetTexture(create_texture(palette[None], is_filtered=False))

    def set_instances(self, poses: Poses, indices: NDArray[np.intp]) -> None:
        if np.array_equal(indices, self.instance_indices):
            return
        self.instance_indices = indices
        self.actor.SetVisibility(len(indices) > 0)
        instances = vtkPolyData()
        instances.SetPoints(create_points(poses.translations[indices]))
        for name, values in (("quaternions", poses.quaternions), ("scales", poses.scales)):
            array = numpy_to_vtk(values[indices])
            array.SetName(name)
            instances.GetPointData().AddArray(array)
        self.mapper.SetInputData(instances)


class CpuSelectedGlyphs:
    """Has a mapper for each exported level, and distributes the visible instances among them."""

    def __init__(self, mesh: Mesh, tile: Tile, factory: ActorFactory) -> None:
        self.poses = decompose_transforms(mesh.transforms)
        self.bounds = transform_bounds(tile, mesh.transforms)
        self.min_distances = np.array([level.min_distance for level in tile.levels])
        self.actors = [GlyphActor(mesh, level, factory) for level in tile.levels]

    def update(self, view: View) -> int | None:
        """Shows the selected levels, and returns their number of triangles."""
        indices, distances = self.bounds.select_visible(view)
        level_indices = np.searchsorted(self.min_distances, distances, side="right") - 1
        primitive_count = 0
        for level_index, actor in enumerate(self.actors):
            actor.set_instances(self.poses, indices[level_indices == level_index])
            primitive_count += actor.primitive_count * len(actor.instance_indices)
        return primitive_count


class GpuSelectedGlyphs:
    """Uses the mapper's own culling and decimation, with the exported distances and reductions."""

    def __init__(self, mesh: Mesh, tile: Tile, factory: ActorFactory) -> None:
        self.actor = GlyphActor(mesh, tile.levels[0], factory)
        poses = decompose_transforms(mesh.transforms)
        self.actor.set_instances(poses, np.arange(len(mesh.transforms)))
        mapper = self.actor.mapper
        spaced_indices = np.linspace(
            0, len(tile.levels) - 1, mapper.GetMaxNumberOfLOD() + 1
        ).round()
        levels = [tile.levels[int(index)] for index in np.unique(spaced_indices)[1:]]
        mapper.SetCullingAndLOD(True)
        mapper.SetNumberOfLOD(len(levels))
        for index, level in enumerate(levels):
            reduction = 1 - count_primitives(level) / self.actor.primitive_count
            mapper.SetLODDistanceAndTargetReduction(index, level.min_distance, reduction)

    def update(self, view: View) -> int | None:
        """Returns None, because VTK does not report the number of triangles that it selects."""
        return None
