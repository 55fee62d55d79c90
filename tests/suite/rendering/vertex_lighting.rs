//! Distant levels of detail, which are lit for each vertex, against the same levels lit for each pixel.

use cave_geometry::Plane;
use cave_scene::{Material, Mesh, Model, Object, Topology, Vertex};
use glam::{DAffine3, DVec3, Vec2, dvec3, vec3, vec4};

use crate::app_drawing::fixture::AppFixture;
use crate::render_fixture::{PLAIN_SCENE, count_different_pixels};

const GRID_SIZE: u32 = 100;

/// Returns a rippled sheet of 2 x 2 m that faces +Z.
fn create_sheet() -> Mesh {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for index in 0..GRID_SIZE * GRID_SIZE {
        let cell = Vec2::new((index % GRID_SIZE) as f32, (index / GRID_SIZE) as f32);
        let Vec2 { x, y } = 2.0 * cell / GRID_SIZE as f32 - 1.0;
        let position = vec3(x, y, 0.1 * ((9.0 * x).sin() + (7.0 * y).sin()));
        let normal = vec3(-0.9 * (9.0 * x).cos(), -0.7 * (7.0 * y).cos(), 1.0);
        vertices.push(Vertex::new(position, normal, Vec2::ZERO, vec4(0.8, 0.5, 0.2, 1.0)));
        if cell.max_element() + 1.0 < GRID_SIZE as f32 {
            let above = index + GRID_SIZE;
            indices.extend([index, index + 1, above + 1, index, above + 1, above]);
        }
    }
    Mesh::new(Topology::Triangles, vertices, indices, 0)
}

/// A frame with a clip plane lights each pixel.
#[test]
fn each_side_has_the_colors_of_per_pixel_lighting() {
    for (double_sided, angle) in [(false, 0.0), (true, 0.0), (true, std::f64::consts::PI)] {
        let transform =
            DAffine3::from_translation(dvec3(0.0, 1.5, -3.0)) * DAffine3::from_rotation_y(angle);
        let model = Model {
            meshes: vec![create_sheet()],
            materials: vec![Material { double_sided, roughness: 0.8, ..Material::default() }],
            objects: vec![Object { mesh: 0, transform }],
            ..Model::default()
        };
        let mut fixture = AppFixture::new(PLAIN_SCENE, model);
        let image = fixture.render(|_| {});
        let expected =
            fixture.render(|scene| scene.cut(Plane::through(DVec3::Y * 100.0, DVec3::Y)));
        let lit_count = image.pixels().filter(|pixel| pixel[0] > 0).count();
        let counts = [0, 16].map(|tolerance| count_different_pixels(&image, &expected, tolerance));
        assert!(counts[0] > lit_count / 4, "only {counts:?} of {lit_count} pixels differ");
        assert!(counts[1] < lit_count / 20, "{counts:?} of {lit_count} pixels differ");
    }
}
