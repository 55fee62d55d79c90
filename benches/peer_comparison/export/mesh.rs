//! A mesh as the peers draw it, with its material's colour baked into its vertices.

use cave_scene::{Material, Mesh, PackedColor, TextureSlot};
use glam::{Mat3, Mat4, Vec3};

/// The image index of a mesh that has no texture.
const NO_IMAGE: u32 = u32::MAX;

/// The properties of a material that cannot be baked into vertices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RenderState {
    pub image_index: u32,
    pub alpha_mode: u32,
    pub is_double_sided: bool,
}

pub struct ExportedVertex {
    pub position: Vec3,
    pub normal: Vec3,
    pub uv: [f32; 2],
    pub color: PackedColor,
}

pub struct ExportedPoint {
    pub position: [f32; 3],
    pub color: PackedColor,
}

pub struct ExportedMesh {
    pub state: RenderState,
    pub vertices: Vec<ExportedVertex>,
    pub indices: Vec<u32>,
    pub points: Vec<ExportedPoint>,
    /// One for each instance, from mesh space to scene space.
    pub transforms: Vec<Mat4>,
}

impl ExportedMesh {
    pub fn empty(state: RenderState) -> Self {
        Self {
            state,
            vertices: Vec::new(),
            indices: Vec::new(),
            points: Vec::new(),
            transforms: Vec::new(),
        }
    }

    /// Converts `mesh`, without any instances.
    pub fn new(mesh: &Mesh, material: &Material) -> Self {
        let texture = material.texture(TextureSlot::BaseColor);
        let mut exported = Self::empty(RenderState {
            image_index: texture.map_or(NO_IMAGE, |texture| texture.image as u32),
            alpha_mode: material.alpha_mode as u32,
            is_double_sided: material.double_sided,
        });
        for (vertex, normal) in mesh.vertices.iter().zip(compute_normals(mesh)) {
            let position = vertex.position.into();
            let color = bake_color(vertex.color, material);
            exported.vertices.push(ExportedVertex { position, normal, uv: vertex.uv[0], color });
        }
        exported.indices.extend_from_slice(&mesh.indices);
        for point in &mesh.points {
            let color = bake_color(point.color, material);
            exported.points.push(ExportedPoint { position: point.position, color });
        }
        exported
    }

    /// Returns the number of triangles and points of one instance.
    pub fn primitive_count(&self) -> usize {
        self.indices.len() / 3 + self.points.len()
    }

    /// `transform` leads from the space of `other` to this mesh's, and must not mirror.
    pub fn append_triangles(&mut self, other: &Self, transform: Mat4) {
        let first_vertex = self.vertices.len() as u32;
        self.indices.extend(other.indices.iter().map(|index| first_vertex + index));
        let normal_transform = Mat3::from_mat4(transform).inverse().transpose();
        self.vertices.extend(other.vertices.iter().map(|vertex| ExportedVertex {
            position: transform.transform_point3(vertex.position),
            normal: (normal_transform * vertex.normal).normalize(),
            ..*vertex
        }));
    }
}

/// Multiplies a vertex colour by the material's base colour. The peers work in display
/// colours, which the square-root encoding of [`PackedColor`] approximates well enough.
fn bake_color(color: PackedColor, material: &Material) -> PackedColor {
    let PackedColor([.., alpha]) = color;
    PackedColor::from_linear(color.to_linear().extend(f32::from(alpha) / 255.0) * material.color)
}

/// Returns each vertex's normal. OpenSceneGraph cannot light a face without normals, so a missing
/// one is the area-weighted mean of the adjacent faces' normals.
fn compute_normals(mesh: &Mesh) -> impl Iterator<Item = Vec3> {
    let mut face_normal_sums = vec![Vec3::ZERO; mesh.vertices.len()];
    for (indices, [first, second, third]) in mesh.indices.chunks(3).zip(mesh.triangles()) {
        let face_normal = (second - first).cross(third - first).as_vec3();
        for &index in indices {
            face_normal_sums[index as usize] += face_normal;
        }
    }
    mesh.vertices
        .iter()
        .zip(face_normal_sums)
        .map(|(vertex, sum)| vertex.normal().normalize_or(sum.normalize_or(Vec3::Y)))
}
