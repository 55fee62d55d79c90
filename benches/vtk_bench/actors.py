"""Converts levels of detail and materials to VTK's objects."""

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkRenderingCore import vtkActor, vtkMapper, vtkTexture

from scene_file import AlphaMode, Level, Mesh

# VTK has no alpha test, so it is inserted at this marker of the fragment shader.
SHADER_MARKER = "//VTK::Coincident::Impl"
ALPHA_TEST = "if (gl_FragData[0].a < 0.5) discard;\ngl_FragData[0].a = 1.0;\n"


def count_primitives(level: Level) -> int:
    return len(level.indices) // 3 or len(level.positions)


def create_points(positions: NDArray[np.float32]) -> vtkPoints:
    points = vtkPoints()
    points.SetData(numpy_to_vtk(positions))
    return points


def create_poly_data(level: Level) -> vtkPolyData:
    """Returns the geometry of `level`, without its colours."""
    poly_data = vtkPolyData()
    poly_data.SetPoints(create_points(level.positions))
    cells = vtkCellArray()
    if len(level.indices) == 0:
        point_count = len(level.positions)
        cells.SetData(point_count, numpy_to_vtk(np.arange(point_count, dtype=np.int32), deep=True))
        poly_data.SetVerts(cells)
        return poly_data
    cells.SetData(3, numpy_to_vtk(level.indices.view(np.int32), deep=True))
    poly_data.SetPolys(cells)
    poly_data.GetPointData().SetNormals(numpy_to_vtk(level.normals))
    if len(level.uvs) > 0:
        poly_data.GetPointData().SetTCoords(numpy_to_vtk(level.uvs))
    return poly_data


def create_texture(pixels: NDArray[np.uint8], is_filtered: bool) -> vtkTexture:
    height, width, channel_count = pixels.shape
    image = vtkImageData()
    image.SetDimensions(width, height, 1)
    image.GetPointData().SetScalars(numpy_to_vtk(pixels.reshape(-1, channel_count)))
    texture = vtkTexture()
    texture.SetInputData(image)
    texture.SetColorModeToDirectScalars()
    texture.SetInterpolate(is_filtered)
    texture.SetMipmap(is_filtered)
    # The default of 4 is very slow in software, and the other peer does not use it.
    texture.SetMaximumAnisotropicFiltering(1)
    return texture


class ActorFactory:
    """Creates actors that share their textures."""

    def __init__(self, images: list[NDArray[np.uint8]], point_size_pixels: float) -> None:
        self.images = images
        self.point_size_pixels = point_size_pixels
        self.textures: dict[tuple[int, int], vtkTexture] = {}
        self.actors: list[vtkActor] = []

    def create_actor(self, mesh: Mesh, level: Level, mapper: vtkMapper) -> vtkActor:
        """Returns an invisible actor with the material of `mesh`."""
        actor = vtkActor()
        actor.SetMapper(mapper)
        actor.VisibilityOff()
        # The script has culled the actor already, so VTK need not compute its bounds.
        actor.UseBoundsOff()
        actor.SetForceOpaque(mesh.alpha_mode != AlphaMode.BLEND)
        material = actor.GetProperty()
        material.SetBackfaceCulling(not mesh.is_double_sided)
        if len(level.indices) == 0:
            material.LightingOff()
            material.SetPointSize(self.point_size_pixels)
        else:
            material.SetAmbient(0.3)
            material.SetDiffuse(0.7)
        if mesh.image_index is not None:
            actor.SetTexture(self.get_texture(mesh.image_index, get_channel_count(mesh)))
        if mesh.alpha_mode == AlphaMode.MASK:
            shader = actor.GetShaderProperty()
            shader.AddFragmentShaderReplacement(
                SHADER_MARKER, True, ALPHA_TEST + SHADER_MARKER, False
            )
        self.actors.append(actor)
        return actor

    def get_texture(self, image_index: int, channel_count: int) -> vtkTexture:
        key = (image_index, channel_count)
        if key not in self.textures:
            pixels = np.ascontiguousarray(self.images[image_index][:, :, :channel_count])
            self.textures[key] = create_texture(pixels, is_filtered=True)
        return self.textures[key]


def get_channel_count(mesh: Mesh) -> int:
    """VTK blends every colour that has an alpha channel, so opaque meshes must not have one."""
    return 3 if mesh.alpha_mode == AlphaMode.OPAQUE else 4
