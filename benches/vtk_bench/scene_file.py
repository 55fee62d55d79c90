"""Reads the scene file of `osg_bench`, and the levels of detail that it exports.

The formats are described at the top of osg_bench.cpp and level_export.h.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

NO_IMAGE = 0xFFFFFFFF
VERTEX_SIZE_BYTES = 36
INDEX_SIZE_BYTES = 4
POINT_SIZE_BYTES = 16
INSTANCE_TYPE = np.dtype([("mesh_index", "<u4"), ("columns", "<f4", (4, 4))])


class AlphaMode(IntEnum):
    OPAQUE = 0
    MASK = 1
    BLEND = 2


@dataclass
class Level:
    """A level of detail. It consists of points if `indices` is empty."""

    min_distance: float
    positions: NDArray[np.float32]
    colors: NDArray[np.uint8]
    normals: NDArray[np.float32]
    uvs: NDArray[np.float32]
    indices: NDArray[np.uint32]


@dataclass
class Tile:
    """A part of a mesh, with its bounding sphere and its levels from the finest."""

    center: NDArray[np.float32]
    radius: float
    levels: list[Level]


@dataclass
class Mesh:
    image_index: int | None
    alpha_mode: AlphaMode
    is_double_sided: bool
    tiles: list[Tile] = field(default_factory=list)
    # One 4x4 matrix for each instance, which multiplies column vectors.
    transforms: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))


@dataclass
class Scene:
    # RGBA, indexed by row and column.
    images: list[NDArray[np.uint8]]
    meshes: list[Mesh]


class BinaryReader:
    def __init__(self, path: Path) -> None:
        self.data = np.memmap(path, mode="c")
        self.offset = 0

    def read_items(self, item_type: DTypeLike, count: int) -> NDArray[Any]:
        items = np.frombuffer(self.data, item_type, count, self.offset)
        self.offset += items.nbytes
        return items

    def read_u32(self) -> int:
        return int(self.read_items(np.uint32, 1)[0])

    def read_sized_array(self, item_type: DTypeLike) -> NDArray[Any]:
        return self.read_items(item_type, self.read_u32() // np.dtype(item_type).itemsize)


def read_scene(scene_path: Path, levels_path: Path) -> Scene:
    reader = BinaryReader(scene_path)
    images = [read_image(reader) for _ in range(reader.read_u32())]
    meshes = [read_mesh_header(reader) for _ in range(reader.read_u32())]
    instances = reader.read_items(INSTANCE_TYPE, reader.read_u32())
    levels_reader = BinaryReader(levels_path)
    for mesh_index, mesh in enumerate(meshes):
        mesh.tiles = [read_tile(levels_reader) for _ in range(levels_reader.read_u32())]
        columns = instances["columns"][instances["mesh_index"] == mesh_index]
        mesh.transforms = columns.transpose(0, 2, 1)
    return Scene(images=images, meshes=meshes)


def read_image(reader: BinaryReader) -> NDArray[np.uint8]:
    width = reader.read_u32()
    height = reader.read_u32()
    return reader.read_items(np.uint8, 4 * width * height).reshape(height, width, 4)


def read_mesh_header(reader: BinaryReader) -> Mesh:
    """Skips the mesh's geometry, which the levels repeat."""
    image_index = reader.read_u32()
    alpha_mode = AlphaMode(reader.read_u32())
    is_double_sided = reader.read_u32() != 0
    item_sizes = (VERTEX_SIZE_BYTES, INDEX_SIZE_BYTES, POINT_SIZE_BYTES)
    geometry_size = sum(item_size * reader.read_u32() for item_size in item_sizes)
    reader.offset += geometry_size
    return Mesh(
        image_index=None if image_index == NO_IMAGE else image_index,
        alpha_mode=alpha_mode,
        is_double_sided=is_double_sided,
    )


def read_tile(reader: BinaryReader) -> Tile:
    sphere = reader.read_items(np.float32, 4)
    levels = [read_level(reader) for _ in range(reader.read_u32())]
    return Tile(center=sphere[:3], radius=float(sphere[3]), levels=levels)


def read_level(reader: BinaryReader) -> Level:
    return Level(
        min_distance=float(reader.read_items(np.float32, 1)[0]),
        positions=reader.read_sized_array(np.float32).reshape(-1, 3),
        colors=reader.read_sized_array(np.uint8).reshape(-1, 4),
        normals=reader.read_sized_array(np.float32).reshape(-1, 3),
        uvs=reader.read_sized_array(np.float32).reshape(-1, 2),
        indices=reader.read_sized_array(np.uint32),
    )
