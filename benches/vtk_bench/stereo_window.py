"""An offscreen window that shows the wall for both eyes, side by side."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkIOImage import vtkPNGWriter
from vtkmodules.vtkRenderingCore import vtkActor, vtkLight, vtkRenderer, vtkWindowToImageFilter
from vtkmodules.vtkRenderingOpenGL2 import vtkEGLRenderWindow

import room

MSAA_SAMPLE_COUNT = 4


class StereoWindow:
    """Has a renderer for each eye. VTK's own side-by-side mode copies both images to the CPU."""

    def __init__(self, width: int, height: int) -> None:
        self.window = vtkEGLRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(width, height)
        self.window.SetMultiSamples(MSAA_SAMPLE_COUNT)
        self.renderers = [create_eye_renderer(eye_index) for eye_index in (0, 1)]
        for renderer in self.renderers:
            self.window.AddRenderer(renderer)
        # The first frame creates the OpenGL context, whose limits the mappers query.
        self.window.Render()
        self.check_sample_count()

    def add_actors(self, actors: list[vtkActor]) -> None:
        for renderer in self.renderers:
            for actor in actors:
                renderer.AddActor(actor)

    def draw_frame(self, scene_from_room: NDArray[np.float64]) -> None:
        """Returns when the GPU has finished."""
        rotation = scene_from_room[:3, :3]
        for renderer, eye_position in zip(self.renderers, room.EYE_POSITIONS, strict=True):
            position = rotation @ eye_position + scene_from_room[:3, 3]
            camera = renderer.GetActiveCamera()
            camera.SetPosition(*position)
            camera.SetFocalPoint(*(position - rotation[:, 2]))
            camera.SetViewUp(*rotation[:, 1])
        self.window.Render()
        self.window.WaitForCompletion()

    def check_sample_count(self) -> None:
        """VTK disables MSAA without a message on some drivers."""
        sample_count = self.window.GetRenderFramebuffer().GetMultiSamples()
        if sample_count != MSAA_SAMPLE_COUNT:
            raise RuntimeError(f"VTK uses {sample_count} samples instead of {MSAA_SAMPLE_COUNT}")

    def save_png(self, path: Path) -> None:
        capture = vtkWindowToImageFilter()
        capture.SetInput(self.window)
        capture.ShouldRerenderOff()
        writer = vtkPNGWriter()
        writer.SetInputConnection(capture.GetOutputPort())
        writer.SetFileName(str(path))
        writer.Write()


def create_eye_renderer(eye_index: int) -> vtkRenderer:
    renderer = vtkRenderer()
    renderer.SetViewport(eye_index / 2, 0, (eye_index + 1) / 2, 1)
    renderer.SetBackground(0.62, 0.75, 0.9)
    # The other peer blends in one pass, too.
    renderer.UseOITOff()
    renderer.GetCullers().RemoveAllItems()
    light = vtkLight()
    light.SetPosition(0.45, 0.75, 0.48)
    renderer.AddLight(light)
    projection = vtkMatrix4x4()
    projection.DeepCopy(room.compute_projection(room.EYE_POSITIONS[eye_index]).ravel().tolist())
    camera = renderer.GetActiveCamera()
    camera.SetExplicitProjectionTransformMatrix(projection)
    camera.UseExplicitProjectionTransformMatrixOn()
    return renderer
