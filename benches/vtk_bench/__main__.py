"""The VTK counterpart of `cave bench`.

It draws the front wall of a 3 m room in side-by-side stereo, headless, along a camera path through
a scene, and prints its timings as JSON. `make bench` installs and runs it.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

import room
from actors import ActorFactory
from glyphs import CpuSelectedGlyphs, GpuSelectedGlyphs
from level_selection import View
from scene_file import Scene, read_scene
from single_tiles import SingleTiles
from stereo_window import StereoWindow

# A mesh with fewer instances gets an actor for each.
MIN_GLYPH_COUNT = 4


class Drawable(Protocol):
    def update(self, view: View) -> int | None:
        """Prepares a frame, and returns its number of triangles and points if that is known."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", type=Path, required=True, help="the scene file of osg_bench")
    parser.add_argument("--levels", type=Path, required=True, help="from osg_bench --export-levels")
    parser.add_argument("--path", type=Path, required=True, help="the path file of cave bench")
    parser.add_argument("--resolution", default="640x400", help="of both eyes together")
    parser.add_argument("--seconds", type=float, default=np.inf, help="the time limit")
    parser.add_argument(
        "--glyph-lod", choices=["cpu", "gpu"], default="cpu", help="where levels are selected"
    )
    parser.add_argument("--full-detail", action="store_true", help="cull only by the frustum")
    parser.add_argument("--point-size", type=float, default=2, help="in pixels")
    parser.add_argument("--dump", type=Path, help="a PNG file for the last frame")
    return parser.parse_args()


def create_drawables(scene: Scene, factory: ActorFactory, selects_on_gpu: bool) -> list[Drawable]:
    glyph_class = GpuSelectedGlyphs if selects_on_gpu else CpuSelectedGlyphs
    drawables: list[Drawable] = []
    single_meshes = []
    for mesh in scene.meshes:
        if len(mesh.transforms) < MIN_GLYPH_COUNT:
            single_meshes.append(mesh)
        else:
            drawables.extend(glyph_class(mesh, tile, factory) for tile in mesh.tiles)
    if single_meshes:
        drawables.append(SingleTiles(single_meshes, factory))
    return drawables


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        width, height = map(int, arguments.resolution.split("x"))
        self.is_full_detail: bool = arguments.full_detail
        self.focal_length_pixels = room.compute_focal_length_pixels(width, height)
        self.window = StereoWindow(width, height)
        scene = read_scene(arguments.scene, arguments.levels)
        factory = ActorFactory(scene.images, arguments.point_size)
        selects_on_gpu = arguments.glyph_lod == "gpu" and not self.is_full_detail
        self.drawables = create_drawables(scene, factory, selects_on_gpu)
        self.window.add_actors(factory.actors)

    def draw_frame(self, scene_from_room: NDArray[np.float64]) -> int | None:
        """Returns the number of triangles and points for each eye, if it is known."""
        planes = room.compute_side_planes(scene_from_room)
        planes[:, 3] += room.EYE_SEPARATION / 2
        position = scene_from_room[:3, :3] @ room.HEAD_POSITION + scene_from_room[:3, 3]
        view = View(
            position=position.astype(np.float32),
            planes=planes.astype(np.float32),
            focal_length_pixels=self.focal_length_pixels,
            is_full_detail=self.is_full_detail,
        )
        counts = [drawable.update(view) for drawable in self.drawables]
        self.window.draw_frame(scene_from_room)
        return None if None in counts else sum(count or 0 for count in counts)

    def measure_path(
        self, path: list[NDArray[np.float64]], time_limit_seconds: float
    ) -> dict[str, list[float]]:
        """Returns, by JSON key, one value for each frame except the first."""
        series: dict[str, list[float]] = {"frame_ms": [], "triangles": []}
        self.draw_frame(path[0])
        deadline = time.perf_counter() + time_limit_seconds
        for frame_index in range(1, len(path)):
            start_time = time.perf_counter()
            # A run that exceeds the time limit still ends with the path's last frame.
            if start_time > deadline and frame_index + 1 < len(path):
                continue
            primitive_count = self.draw_frame(path[frame_index])
            series["frame_ms"].append(1000 * (time.perf_counter() - start_time))
            if primitive_count is not None:
                series["triangles"].append(primitive_count)
        return series


def read_peak_rss_mb() -> int:
    """getrusage is not used, because its value starts from that of the parent process."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def main() -> None:
    arguments = parse_arguments()
    benchmark = Benchmark(arguments)
    series = benchmark.measure_path(room.read_camera_path(arguments.path), arguments.seconds)
    report: dict[str, object] = {"peak_rss_mb": read_peak_rss_mb()}
    for key, values in series.items():
        if values:
            median, p99 = np.quantile(values, [0.5, 0.99], method="nearest").tolist()
            report[key] = {"p50": median, "p99": p99}
    print(json.dumps(report))
    if arguments.dump:
        benchmark.window.save_png(arguments.dump)


if __name__ == "__main__":
    main()
