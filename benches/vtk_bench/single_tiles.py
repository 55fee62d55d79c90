"""Draws the meshes that have few instances, with an actor for each level of each tile."""

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper

from actors import ActorFactory, count_primitives, create_poly_data, get_channel_count
from level_selection import View, concatenate_bounds, transform_bounds
from scene_file import Level, Mesh, Tile


class SingleTiles:
    def __init__(self, meshes: list[Mesh], factory: ActorFactory) -> None:
        # These two lists and the bounds have an item for each instance of each tile.
        self.tiles: list[Tile] = []
        self.actors_by_tile: list[list[vtkActor]] = []
        self.visible_actors: set[vtkActor] = set()
        bounds = []
        for mesh in meshes:
            for tile in mesh.tiles:
                bounds.append(transform_bounds(tile, mesh.transforms))
                self.add_instances(mesh, tile, factory)
        self.bounds = concatenate_bounds(bounds)

    def add_instances(self, mesh: Mesh, tile: Tile, factory: ActorFactory) -> None:
        mappers = [create_mapper(mesh, level) for level in tile.levels]
        for transform in mesh.transforms:
            matrix = create_matrix(transform)
            actors = []
            for level, mapper in zip(tile.levels, mappers, strict=True):
                actor = factory.create_actor(mesh, level, mapper)
                actor.SetUserMatrix(matrix)
                actors.append(actor)
            self.tiles.append(tile)
            self.actors_by_tile.append(actors)

    def update(self, view: View) -> int | None:
        """Shows the selected levels, and returns their number of triangles and points."""
        selected_actors = set()
        primitive_count = 0
        indices, distances = self.bounds.select_visible(view)
        for tile_index, distance in zip(indices.tolist(), distances.tolist(), strict=True):
            levels = self.tiles[tile_index].levels
            level_index = sum(level.min_distance <= distance for level in levels) - 1
            selected_actors.add(self.actors_by_tile[tile_index][level_index])
            primitive_count += count_primitives(levels[level_index])
        for actor in selected_actors ^ self.visible_actors:
            actor.SetVisibility(actor in selected_actors)
        self.visible_actors = selected_actors
        return primitive_count


def create_mapper(mesh: Mesh, level: Level) -> vtkPolyDataMapper:
    poly_data = create_poly_data(level)
    colors = np.ascontiguousarray(level.colors[:, : get_channel_count(mesh)])
    poly_data.GetPointData().SetScalars(numpy_to_vtk(colors))
    mapper = vtkPolyDataMapper()
    mapper.SetInputData(poly_data)
    mapper.SetColorModeToDirectScalars()
    mapper.StaticOn()
    return mapper


def create_matrix(transform: NDArray[np.float32]) -> vtkMatrix4x4:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(transform.ravel().tolist())
    return matrix
