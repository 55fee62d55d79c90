//! Writes the format that the top of `benches/osg/osg_bench.cpp` describes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use bytemuck::NoUninit;
use image::RgbaImage;

use super::mesh::{ExportedMesh, RenderState};

struct SceneWriter {
    file: BufWriter<File>,
}

impl SceneWriter {
    fn write_slice<T: NoUninit>(&mut self, items: &[T]) {
        self.file.write_all(bytemuck::cast_slice(items)).unwrap();
    }

    fn write_count(&mut self, count: usize) {
        self.write_slice(&[count as u32]);
    }

    fn write_mesh(&mut self, mesh: &ExportedMesh) {
        let RenderState { image_index, alpha_mode, is_double_sided } = mesh.state;
        self.write_slice(&[image_index, alpha_mode, is_double_sided.into()]);
        self.write_count(mesh.vertices.len());
        self.write_count(mesh.indices.len());
        self.write_count(mesh.points.len());
        for vertex in &mesh.vertices {
            self.write_slice(&[vertex.position, vertex.normal]);
            self.write_slice(&vertex.uv);
            self.write_slice(&[vertex.color]);
        }
        self.write_slice(&mesh.indices);
        for point in &mesh.points {
            self.write_slice(&point.position);
            self.write_slice(&[point.color]);
        }
    }
}

pub fn write_scene_file(path: &Path, images: &[RgbaImage], meshes: &[ExportedMesh]) {
    let mut writer = SceneWriter { file: BufWriter::new(File::create(path).unwrap()) };
    writer.write_count(images.len());
    for image in images {
        writer.write_slice(&[image.width(), image.height()]);
        writer.write_slice(image.as_raw());
    }
    writer.write_count(meshes.len());
    for mesh in meshes {
        writer.write_mesh(mesh);
    }
    writer.write_count(meshes.iter().map(|mesh| mesh.transforms.len()).sum());
    for (mesh_index, mesh) in meshes.iter().enumerate() {
        for transform in &mesh.transforms {
            writer.write_slice(&[mesh_index as u32]);
            writer.write_slice(&transform.to_cols_array());
        }
    }
    writer.file.flush().unwrap();
}
