//! Synthetic laser scans of rough rock, as binary PLY: one large mesh, or a point cloud.

use std::f32::consts::{PI, TAU};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use glam::{Quat, Vec2, Vec3, uvec2, vec2, vec3};
use rayon::prelude::*;

/// Maps the unit square to a position in metres.
pub type Surface = fn(Vec2) -> Vec3;

#[derive(Clone, Copy, PartialEq)]
pub enum ScanKind {
    /// Vertices with normals and colours, and triangles.
    Mesh,
    /// Points with colours.
    PointCloud,
}

/// A valley that is 160 m long and runs along Z, with its floor slightly below zero.
pub fn evaluate_valley(uv: Vec2) -> Vec3 {
    let Vec2 { x, y: z } = (uv - 0.5) * vec2(160.0, -160.0);
    let slope = 1.0 - (-x * x / 600.0).exp();
    let roughness = (0.2 + slope) * sample_fractal_noise(vec3(x, 0.0, z) / 8.0) * 2.0;
    vec3(x, 14.0 * slope + roughness - 0.5, z)
}

/// A boulder that is 12 m wide and stands beside the camera path.
pub fn evaluate_boulder(uv: Vec2) -> Vec3 {
    let direction =
        Quat::from_rotation_y(TAU * uv.x) * Quat::from_rotation_x(PI * (0.5 - uv.y)) * Vec3::Z;
    vec3(-6.0, 4.0, -11.0) + direction * (6.0 + sample_fractal_noise(2.0 * direction))
}

/// Returns the sum of seven octaves, which is roughly between -1 and 1.
fn sample_fractal_noise(mut position: Vec3) -> f32 {
    let octave_rotation = Quat::from_xyzw(0.1, 0.7, 0.1, 0.7);
    let mut sum = 0.0;
    for octave in 1..8 {
        let Vec3 { x, y, z } = position;
        sum += (x + z.sin()).sin() * (z + y).cos() * 0.5_f32.powi(octave);
        position = octave_rotation * position * 2.13 + 1.0;
    }
    sum
}

/// Samples `surface` on a grid of `grid_size` by `grid_size` points.
pub fn write_ply(path: &Path, surface: Surface, grid_size: u32, kind: ScanKind) {
    let mut writer = BufWriter::new(File::create(path).unwrap());
    writer.write_all(format_header(grid_size, kind).as_bytes()).unwrap();
    let uv_step = 1.0 / (grid_size - 1) as f32;
    for row in 0..grid_size {
        let row_bytes: Vec<u8> = (0..grid_size)
            .into_par_iter()
            .map(|column| uvec2(column, row).as_vec2() * uv_step)
            .flat_map_iter(|uv| encode_vertex(surface, uv, uv_step, kind))
            .collect();
        writer.write_all(&row_bytes).unwrap();
    }
    if kind == ScanKind::Mesh {
        write_faces(&mut writer, grid_size);
    }
    writer.flush().unwrap();
}

fn format_header(grid_size: u32, kind: ScanKind) -> String {
    let vertex_count = grid_size * grid_size;
    let mut face_count = 0;
    let mut normal_properties = "";
    if kind == ScanKind::Mesh {
        face_count = 2 * (grid_size - 1).pow(2);
        normal_properties = "property float nx\nproperty float ny\nproperty float nz\n";
    }
    format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex {vertex_count}\n\
         property float x\nproperty float y\nproperty float z\n{normal_properties}\
         property uchar red\nproperty uchar green\nproperty uchar blue\n\
         element face {face_count}\nproperty list uchar uint vertex_indices\nend_header\n"
    )
}

fn encode_vertex(
    surface: Surface,
    uv: Vec2,
    uv_step: f32,
    kind: ScanKind,
) -> impl Iterator<Item = u8> {
    let position = surface(uv);
    let mut normal = None;
    if kind == ScanKind::Mesh {
        let tangent = surface(uv + Vec2::X * uv_step) - position;
        let bitangent = surface(uv + Vec2::Y * uv_step) - position;
        normal = Some(tangent.cross(bitangent).normalize_or(Vec3::Y));
    }
    let moss_fraction = (0.5 + 2.0 * sample_fractal_noise(position * 0.7)).clamp(0.0, 1.0);
    let srgb = vec3(170.0, 150.0, 125.0).lerp(vec3(70.0, 105.0, 50.0), moss_fraction);
    let floats = [position].into_iter().chain(normal).flat_map(|vector| vector.to_array());
    floats.flat_map(f32::to_le_bytes).chain(srgb.as_u8vec3().to_array())
}

fn write_faces(writer: &mut impl Write, grid_size: u32) {
    for row in 0..grid_size - 1 {
        for column in 0..grid_size - 1 {
            let index = row * grid_size + column;
            let next_row = index + grid_size;
            for triangle in [[index, index + 1, next_row + 1], [index, next_row + 1, next_row]] {
                writer.write_all(&[3]).unwrap();
                writer.write_all(bytemuck::bytes_of(&triangle)).unwrap();
            }
        }
    }
}
