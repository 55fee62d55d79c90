//! Generates a terrain, and writes it in every model format.

mod fbx;

use std::fmt::Write;
use std::fs;
use std::path::Path;

use glam::{DVec3, Vec3, dvec3};
use serde_json::json;

use crate::glb::{GlbBuilder, Instance};

/// The file names for which [`SampleTerrain::save`] writes a triangle mesh.
pub const MESH_FILE_NAMES: [&str; 8] = [
    "a.glb",
    "a.obj",
    "binary.fbx",
    "text.fbx",
    "binary.stl",
    "text.stl",
    "binary.ply",
    "text.ply",
];
/// The file names for which [`SampleTerrain::save`] writes a point cloud.
pub const POINT_CLOUD_FILE_NAMES: [&str; 4] = ["cloud.ply", "a.xyz", "a.las", "a.laz"];

/// The distance between neighbouring points, in metres.
const GRID_SPACING: f64 = 0.25;
/// The sRGB colour of every point, in the formats that store one.
const POINT_COLOR: [u8; 3] = [200, 120, 40];

/// A square height field with Z up. Its heights are whole millimetres.
pub struct SampleTerrain {
    /// The grid's points, row by row.
    pub points: Vec<DVec3>,
    /// Two counterclockwise triangles for each cell, as indices into `points`.
    pub triangles: Vec<[u32; 3]>,
}

impl SampleTerrain {
    /// Creates a grid with `side_count` points on each side, which starts at `corner`.
    pub fn new(side_count: u32, corner: DVec3) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut points = Vec::new();
        let mut triangles = Vec::new();
        for row in 0..side_count {
            for column in 0..side_count {
                let x = f64::from(column) * GRID_SPACING;
                let y = f64::from(row) * GRID_SPACING;
                let height = x.sin() * y.cos() + 0.1 * random.f64();
                points.push(corner + dvec3(x, y, (1e3 * height).round() / 1e3));
                if row + 1 < side_count && column + 1 < side_count {
                    let index = row * side_count + column;
                    let next_row_index = index + side_count;
                    triangles.push([index, index + 1, next_row_index + 1]);
                    triangles.push([index, next_row_index + 1, next_row_index]);
                }
            }
        }
        Self { points, triangles }
    }

    /// Writes the terrain to `path`, whose file name selects the format. It must be one of
    /// [`MESH_FILE_NAMES`] or [`POINT_CLOUD_FILE_NAMES`].
    pub fn save(&self, path: &Path) {
        let bytes = match path.file_name().unwrap().to_str().unwrap() {
            "a.glb" => return self.save_glb(path),
            "a.las" | "a.laz" => return self.save_las(path),
            "a.obj" => (self.format_points("v ", "") + &self.format_triangles("f", 1)).into(),
            "a.xyz" => self.format_colored_points().into(),
            "text.fbx" => fbx::encode_ascii(&self.points, &self.triangles).into(),
            "binary.fbx" => fbx::encode_binary(&self.points, &self.triangles),
            "text.stl" => self.encode_ascii_stl().into(),
            "binary.stl" => self.encode_binary_stl(),
            "text.ply" => self.encode_ascii_ply().into(),
            "binary.ply" => self.encode_binary_ply(&self.triangles),
            "cloud.ply" => self.encode_binary_ply(&[]),
            file_name => panic!("there is no sample format for the file name {file_name}"),
        };
        fs::write(path, bytes).unwrap();
    }

    /// Returns one line for each point, with its coordinates between `prefix` and `suffix`.
    fn format_points(&self, prefix: &str, suffix: &str) -> String {
        let mut text = String::new();
        for DVec3 { x, y, z } in &self.points {
            writeln!(text, "{prefix}{x:.6} {y:.6} {z:.6}{suffix}").unwrap();
        }
        text
    }

    fn format_colored_points(&self) -> String {
        let [red, green, blue] = POINT_COLOR;
        self.format_points("", &format!(" {red} {green} {blue}"))
    }

    /// Returns one line for each triangle: `prefix`, and indices that count from `first_index`.
    fn format_triangles(&self, prefix: &str, first_index: u32) -> String {
        let mut text = String::new();
        for triangle in &self.triangles {
            let [first, second, third] = triangle.map(|index| index + first_index);
            writeln!(text, "{prefix} {first} {second} {third}").unwrap();
        }
        text
    }

    fn save_glb(&self, path: &Path) {
        let mut glb = GlbBuilder::new();
        let positions = self.points.iter().map(|point| point.as_vec3().to_array());
        let attributes = json!({ "POSITION": glb.add_float_accessor(positions) });
        glb.add_instanced_mesh(
            attributes,
            self.triangles.as_flattened(),
            json!({}),
            &[Instance::IDENTITY],
        );
        glb.save(path);
    }

    fn encode_ascii_stl(&self) -> String {
        let mut text = String::from("solid terrain\n");
        for triangle in &self.triangles {
            text += "facet normal 0 0 1\nouter loop\n";
            for DVec3 { x, y, z } in triangle.map(|index| self.points[index as usize]) {
                writeln!(text, "vertex {x:.6} {y:.6} {z:.6}").unwrap();
            }
            text += "endloop\nendfacet\n";
        }
        text + "endsolid terrain\n"
    }

    fn encode_binary_stl(&self) -> Vec<u8> {
        const COMMENT_BYTES: usize = 80;
        let mut bytes = vec![0; COMMENT_BYTES];
        bytes.extend((self.triangles.len() as u32).to_le_bytes());
        for triangle in &self.triangles {
            let normal = Vec3::Z;
            let corners = triangle.map(|index| self.points[index as usize].as_vec3());
            let attribute_byte_count = 0_u16;
            bytes.extend(bytemuck::bytes_of(&normal));
            bytes.extend(bytemuck::bytes_of(&corners));
            bytes.extend(attribute_byte_count.to_le_bytes());
        }
        bytes
    }

    fn format_ply_header(&self, encoding: &str, face_count: usize) -> String {
        format!(
            "ply\nformat {encoding} 1.0\nelement vertex {}\n\
             property double x\nproperty double y\nproperty double z\n\
             property uchar red\nproperty uchar green\nproperty uchar blue\n\
             element face {face_count}\nproperty list uchar int vertex_indices\nend_header\n",
            self.points.len()
        )
    }

    fn encode_ascii_ply(&self) -> String {
        self.format_ply_header("ascii", self.triangles.len())
            + &self.format_colored_points()
            + &self.format_triangles("3", 0)
    }

    fn encode_binary_ply(&self, triangles: &[[u32; 3]]) -> Vec<u8> {
        let header = self.format_ply_header("binary_little_endian", triangles.len());
        let mut bytes = header.into_bytes();
        for point in &self.points {
            bytes.extend(bytemuck::bytes_of(point));
            bytes.extend(POINT_COLOR);
        }
        for triangle in triangles {
            bytes.push(triangle.len() as u8);
            bytes.extend(bytemuck::bytes_of(triangle));
        }
        bytes
    }

    /// Writes LAS 1.2 with 16-bit colours. The extension `.laz` selects compression.
    fn save_las(&self, path: &Path) {
        const POINT_FORMAT_WITH_COLOR: u8 = 2;
        let mut header = las::Builder::from((1, 2));
        header.point_format = las::point::Format::new(POINT_FORMAT_WITH_COLOR).unwrap();
        let [x, y, z] =
            self.points[0].to_array().map(|offset| las::Transform { scale: 1e-3, offset });
        header.transforms = las::Vector { x, y, z };
        let mut writer = las::Writer::from_path(path, header.into_header().unwrap()).unwrap();
        let [red, green, blue] = POINT_COLOR.map(|channel| u16::from(channel) * 257);
        let color = Some(las::Color::new(red, green, blue));
        for &DVec3 { x, y, z } in &self.points {
            writer.write_point(las::Point { x, y, z, color, ..Default::default() }).unwrap();
        }
    }
}
