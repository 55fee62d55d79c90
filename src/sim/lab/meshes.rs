//! The lab's procedural meshes and its materials.

use std::f32::consts::TAU;

use cave_scene::{
    AlphaMode, Material, Mesh, MeshBuilder, SurfacePoint, Topology, Vertex, revolve_point,
};
use glam::{UVec2, Vec2, Vec3, Vec4, uvec2, vec2, vec3};

const WHITE: Vec3 = Vec3::ONE;

pub fn create_glossy_material() -> Material {
    Material { roughness: 0.45, double_sided: true, ..Material::default() }
}

pub fn create_translucent_material(opacity: f32) -> Material {
    Material { color: WHITE.extend(opacity), alpha_mode: AlphaMode::Blend, ..Material::default() }
}

pub fn create_unlit_material(color: Vec3) -> Material {
    Material { color: color.extend(1.0), unlit: true, ..Material::default() }
}

/// Creates a sphere of radius 1.
pub fn create_sphere(side_count: u32) -> Mesh {
    MeshBuilder::default().add_sphere(side_count, |_, _| WHITE).into_mesh(0)
}

/// Creates a square from -1 to 1 in X and Y that faces +Z.
pub fn create_square() -> Mesh {
    let evaluate =
        |u, v| SurfacePoint { position: (vec2(u, v) * 2.0 - 1.0).extend(0.0), color: WHITE };
    MeshBuilder::default().add_surface(UVec2::ONE, evaluate).into_mesh(0)
}

/// Creates the lines that divide the square of [`create_square`] into `cell_count` rows and columns.
pub fn create_grid(cell_count: u32) -> Mesh {
    let mut endpoints = Vec::new();
    for index in 0..=cell_count {
        let offset = 2.0 * index as f32 / cell_count as f32 - 1.0;
        endpoints.extend([vec3(offset, -1.0, 0.0), vec3(offset, 1.0, 0.0)]);
        endpoints.extend([vec3(-1.0, offset, 0.0), vec3(1.0, offset, 0.0)]);
    }
    create_line_mesh(&endpoints)
}

/// Creates the twelve edges of the cube from -1 to 1.
pub fn create_wireframe_cube() -> Mesh {
    let mut endpoints = Vec::new();
    for u in [-1.0, 1.0] {
        for v in [-1.0, 1.0] {
            endpoints.extend([vec3(-1.0, u, v), vec3(1.0, u, v)]);
            endpoints.extend([vec3(u, -1.0, v), vec3(u, 1.0, v)]);
            endpoints.extend([vec3(u, v, -1.0), vec3(u, v, 1.0)]);
        }
    }
    create_line_mesh(&endpoints)
}

/// Creates one line segment from each pair of `endpoints`.
fn create_line_mesh(endpoints: &[Vec3]) -> Mesh {
    let create_vertex = |&position| Vertex::new(position, Vec3::ZERO, Vec2::ZERO, Vec4::ONE);
    let vertices = endpoints.iter().map(create_vertex).collect();
    let indices = (0..endpoints.len() as u32).collect();
    Mesh::new(Topology::Lines, vertices, indices, 0)
}

/// Creates shapes that fill their bounding volumes to different degrees.
pub fn create_sample_meshes() -> Vec<Mesh> {
    let create_lathe =
        |side_count, profile: &[Vec2]| MeshBuilder::default().add_lathe(side_count, WHITE, profile);
    let rod = create_lathe(8, &[vec2(0.0, -1.5), vec2(0.2, -1.5), vec2(0.2, 1.5), vec2(0.0, 1.5)]);
    let torus = MeshBuilder::default().add_torus(uvec2(14, 6), 1.0, 0.95, Vec2::splat(0.25), WHITE);
    let cone = create_lathe(12, &[vec2(0.0, -0.9), vec2(0.8, -0.9), vec2(0.0, 1.1)]);
    let cube_profile = [vec2(0.0, -0.65), vec2(0.92, -0.65), vec2(0.92, 0.65), vec2(0.0, 0.65)];
    let cube = create_lathe(4, &cube_profile).with_flat_shading();
    vec![
        create_sphere(12),
        rod.into_mesh(0),
        torus.into_mesh(0),
        cone.into_mesh(0),
        cube.into_mesh(0),
        create_teapot(3),
    ]
}

/// The control points of a cubic Bézier curve.
type BezierCurve = [Vec2; 4];

/// The profile of the teapot's body and lid, from the bottom to the top, as radius and height.
const TEAPOT_PROFILE: [BezierCurve; 5] = [
    [vec2(0.0, -0.56), vec2(0.3, -0.56), vec2(0.45, -0.58), vec2(0.52, -0.54)],
    [vec2(0.52, -0.54), vec2(1.0, -0.3), vec2(0.86, 0.26), vec2(0.5, 0.42)],
    [vec2(0.5, 0.42), vec2(0.52, 0.48), vec2(0.45, 0.49), vec2(0.44, 0.43)],
    [vec2(0.44, 0.43), vec2(0.36, 0.55), vec2(0.07, 0.54), vec2(0.05, 0.62)],
    [vec2(0.05, 0.62), vec2(0.05, 0.66), vec2(0.25, 0.79), vec2(0.0, 0.8)],
];

/// A tube along a curve in the XY plane.
struct Tube {
    path: BezierCurve,
    start_radius: f32,
    end_radius: f32,
}

const TEAPOT_SPOUT: Tube = Tube {
    path: [vec2(0.6, -0.2), vec2(1.2, -0.2), vec2(0.95, 0.25), vec2(1.34, 0.42)],
    start_radius: 0.22,
    end_radius: 0.06,
};
const TEAPOT_HANDLE: Tube = Tube {
    path: [vec2(-0.64, -0.34), vec2(-1.35, -0.2), vec2(-1.55, 0.52), vec2(-0.6, 0.26)],
    start_radius: 0.055,
    end_radius: 0.07,
};

/// Creates a teapot whose profile curves have `segment_count` segments each.
pub fn create_teapot(segment_count: u32) -> Mesh {
    let mut builder = MeshBuilder::default();
    for curve in TEAPOT_PROFILE {
        builder = builder.add_surface(uvec2(3 * segment_count, segment_count), |u, v| {
            let position = revolve_point(u, evaluate_bezier(curve, v).position);
            SurfacePoint { position, color: WHITE }
        });
    }
    for tube in [TEAPOT_SPOUT, TEAPOT_HANDLE] {
        builder = builder.add_surface(uvec2(segment_count.max(4), 2 * segment_count), |u, v| {
            let center = evaluate_bezier(tube.path, v);
            let radius =
                tube.end_radius + (tube.start_radius - tube.end_radius) * (1.0 - v).powi(2);
            let offset = Vec2::from_angle(TAU * u) * radius;
            let position = (center.position - center.tangent.perp() * offset.y).extend(offset.x);
            SurfacePoint { position, color: WHITE }
        });
    }
    builder.into_mesh(0)
}

struct CurvePoint {
    position: Vec2,
    /// A unit vector.
    tangent: Vec2,
}

/// Evaluates `curve` at `parameter`, from 0 to 1, with De Casteljau's algorithm.
fn evaluate_bezier(curve: BezierCurve, parameter: f32) -> CurvePoint {
    let quadratic = [0, 1, 2].map(|index| curve[index].lerp(curve[index + 1], parameter));
    let [start, end] = [0, 1].map(|index| quadratic[index].lerp(quadratic[index + 1], parameter));
    CurvePoint { position: start.lerp(end, parameter), tangent: (end - start).normalize() }
}
