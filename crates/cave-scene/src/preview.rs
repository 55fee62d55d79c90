//! A coarse copy of a scene for one viewpoint, which is shown while the scene is prepared.
//!
//! It is made in one pass by vertex clustering (Rossignac and Borrel, 1993) on a grid of view
//! directions: a primitive with two corners in one cell is dropped, and its vertices move to the
//! directions of their cells, which closes the hole.

use glam::{DAffine3, DVec3, UVec2, Vec3};
use image::RgbaImage;
use rayon::prelude::*;

use crate::load_guard::{check_cancellation, reserve_memory};
use crate::model::{
    AlphaMode, CloudPoint, Mesh, Model, Object, PARALLEL_CHUNK_SIZE, Topology, compact_indices,
    merge_meshes_by_material,
};
use crate::placement::PlacedScene;

/// A scene with fewer objects and distinct primitives than this is prepared within seconds.
const MIN_PREVIEWED_ELEMENTS: usize = 500_000;
/// The objects that appear largest are taken until they have this many triangles and lines.
const MAX_INPUT_PRIMITIVES: usize = 20_000_000;
const MAX_OBJECTS: usize = 100_000;
const MAX_POINTS: usize = 500_000;
const MAX_IMAGE_SIDE: u32 = 64;
/// The number of cells from the centre of a cube map's face to its edge. A cell spans up to 0.4°.
const CELLS_PER_HALF_FACE: f32 = 150.0;

impl PlacedScene {
    /// Returns a small scene that resembles this one from `viewpoint`, or `None` if this one is small
    /// or nothing is left of it. The result has no animation, and no parts.
    pub fn create_preview(&self, viewpoint: DVec3) -> Option<Self> {
        let primitive_count: usize = self.model.meshes.iter().map(Mesh::primitive_count).sum();
        if primitive_count + self.model.objects.len() < MIN_PREVIEWED_ELEMENTS {
            return None;
        }
        let model = simplify_model(&self.model, viewpoint);
        (!model.objects.is_empty()).then(|| Self {
            environment: self.environment.clone(),
            fog_density: self.fog_density,
            ..Self::from_model(model)
        })
    }
}

fn simplify_model(source: &Model, viewpoint: DVec3) -> Model {
    let mut model = Model {
        materials: source.materials.clone(),
        images: source.images.par_iter().map(shrink_image).collect(),
        lights: source.lights.clone(),
        ..Model::default()
    };
    for material in &mut model.materials {
        // Merged objects cannot be sorted by depth.
        if material.alpha_mode == AlphaMode::Blend {
            material.alpha_mode = AlphaMode::Mask;
        }
    }
    let (clouds, surfaces): (Vec<&Object>, Vec<&Object>) = select_objects(source, viewpoint)
        .into_iter()
        .partition(|object| source.meshes[object.mesh].topology == Topology::Points);

    let view_from_world = DAffine3::from_translation(-viewpoint);
    let simplify = |object: &&Object| {
        cluster_vertices(&source.meshes[object.mesh], view_from_world * object.transform)
    };
    let meshes: Vec<Mesh> = surfaces.par_iter().map(simplify).collect();
    for mesh in merge_meshes_by_material(meshes) {
        let transform = view_from_world.inverse();
        model.objects.push(Object { mesh: model.meshes.len(), transform });
        model.meshes.push(mesh);
    }

    let point_count: usize =
        clouds.iter().map(|cloud| source.meshes[cloud.mesh].points.len()).sum();
    for cloud in clouds {
        let mesh = &source.meshes[cloud.mesh];
        let points = sample_points(&mesh.points, point_count.div_ceil(MAX_POINTS));
        model.objects.push(Object { mesh: model.meshes.len(), ..*cloud });
        model.meshes.push(Mesh::from_points(points, mesh.material));
    }
    model
}

/// Returns one of every `stride` points. A fixed offset would make stripes in a scan of rows.
fn sample_points(points: &[CloudPoint], stride: usize) -> Vec<CloudPoint> {
    let mut random = fastrand::Rng::with_seed(0);
    points.chunks(stride).map(|chunk| chunk[random.usize(..chunk.len())]).collect()
}

fn shrink_image(image: &RgbaImage) -> RgbaImage {
    let size = UVec2::from(image.dimensions()).min(UVec2::splat(MAX_IMAGE_SIDE));
    let get_nearest = |x, y| image[(x * image.width() / size.x, y * image.height() / size.y)];
    RgbaImage::from_fn(size.x, size.y, get_nearest)
}

/// Returns the objects that appear largest from `viewpoint`, within the limits on their number and
/// their primitives.
fn select_objects(model: &Model, viewpoint: DVec3) -> Vec<&Object> {
    reserve_memory("the preview", model.objects.len() * size_of::<(f64, &Object)>());
    let compute_relative_distance = |object| {
        let bounds = model.object_bounds(object);
        (bounds.center().distance(viewpoint) / bounds.size().length(), object)
    };
    let mut candidates: Vec<_> = model.objects.par_iter().map(compute_relative_distance).collect();
    candidates.par_sort_by(|(left, _), (right, _)| left.total_cmp(right));
    let mut objects = Vec::new();
    let mut primitive_count = 0;
    for (_, object) in candidates.into_iter().take(MAX_OBJECTS) {
        if primitive_count > MAX_INPUT_PRIMITIVES {
            break;
        }
        let mesh = &model.meshes[object.mesh];
        primitive_count += mesh.indices.len() / mesh.topology.indices_per_primitive();
        objects.push(object);
    }
    objects
}

/// Returns the cell of the direction of `position`, as a point on a cube around the origin.
fn find_cell(position: Vec3) -> [i16; 3] {
    let point_on_cube = position * (CELLS_PER_HALF_FACE / position.abs().max_element());
    point_on_cube.round().to_array().map(|coordinate| coordinate as i16)
}

/// Returns the primitives of `mesh` whose corners are all in different cells, in view space.
fn cluster_vertices(mesh: &Mesh, view_from_mesh: DAffine3) -> Mesh {
    check_cancellation();
    let to_view =
        |position: [f32; 3]| view_from_mesh.transform_point3(Vec3::from(position).into()).as_vec3();
    let vertices = mesh.vertices.par_iter().with_min_len(PARALLEL_CHUNK_SIZE);
    let cells: Vec<_> = vertices.map(|vertex| find_cell(to_view(vertex.position))).collect();
    let mut indices = Vec::new();
    let mut is_collapsed = vec![false; cells.len()];
    for corners in mesh.indices.chunks(mesh.topology.indices_per_primitive()) {
        let get_cell = |corner: usize| cells[corners[corner % corners.len()] as usize];
        if (0..corners.len()).all(|corner| get_cell(corner) != get_cell(corner + 1)) {
            indices.extend(corners);
            continue;
        }
        for &index in corners {
            is_collapsed[index as usize] = true;
        }
    }
    if let Some(used_indices) = compact_indices(&mut indices.clone(), cells.len()) {
        is_collapsed = used_indices.iter().map(|&index| is_collapsed[index as usize]).collect();
    }
    let mut result = mesh.extract_submesh(indices).bake_transform(view_from_mesh);
    // The other vertices stay: the corners of a wide ground plane would rise to the horizon.
    for (vertex, is_collapsed) in result.vertices.iter_mut().zip(is_collapsed) {
        if !is_collapsed {
            continue;
        }
        let position = Vec3::from(vertex.position);
        let direction = Vec3::from(find_cell(position).map(f32::from)).normalize_or_zero();
        vertex.position = (direction * position.length()).into();
    }
    result
}

#[cfg(test)]
mod tests {
    use cave_test_support::samples::SampleTerrain;
    use glam::dvec3;

    use super::*;
    use crate::model::{Material, Vertex};

    fn create_model(mesh: Mesh, transform: DAffine3) -> Model {
        Model {
            meshes: vec![mesh],
            materials: vec![Material::default()],
            objects: vec![Object { mesh: 0, transform }],
            ..Model::default()
        }
    }

    /// Returns the area that the triangles of `model` cover in the plane one metre below `viewpoint`
    /// along Z.
    fn compute_projected_area(model: &Model, viewpoint: DVec3) -> f64 {
        let object = model.objects[0];
        let compute_area = |corners: [DVec3; 3]| {
            let [first, second, third] = corners.map(|corner| {
                let offset = object.transform.transform_point3(corner) - viewpoint;
                offset.truncate() / offset.z
            });
            (second - first).perp_dot(third - first) / 2.0
        };
        model.meshes[object.mesh].triangles().map(compute_area).sum()
    }

    #[test]
    fn distant_surface_keeps_its_projected_area_with_far_fewer_triangles() {
        let terrain = SampleTerrain::new(150, DVec3::ZERO);
        let vertices = terrain.points.iter().map(|point| Vertex::from_position(point.as_vec3()));
        let mesh =
            Mesh::new(Topology::Triangles, vertices.collect(), terrain.triangles.concat(), 0);
        let map_position = dvec3(5e6, 0.0, 0.0);
        let viewpoint = map_position + DVec3::Z * 4.0 * mesh.bounds.size().x;
        let model = create_model(mesh, DAffine3::from_translation(map_position));

        let preview = simplify_model(&model, viewpoint);
        let triangle_count = preview.count_primitives(Topology::Triangles);
        assert!(triangle_count < terrain.triangles.len() as u64 / 10, "{triangle_count}");
        let area_ratio =
            compute_projected_area(&preview, viewpoint) / compute_projected_area(&model, viewpoint);
        assert!((0.95..1.05).contains(&area_ratio), "{area_ratio}");
    }

    #[test]
    fn wide_ground_plane_stays_below_the_viewer() {
        let corners = [Vec3::X, Vec3::NEG_Z, Vec3::Z - Vec3::X];
        let vertices = corners.map(|corner| Vertex::from_position(1e4 * corner));
        let mesh = Mesh::new(Topology::Triangles, vertices.to_vec(), vec![0, 1, 2], 0);
        let preview = simplify_model(&create_model(mesh, DAffine3::IDENTITY), DVec3::Y);
        assert_eq!(preview.compute_bounds().max.y, 0.0);
    }

    #[test]
    fn only_a_large_cloud_gets_a_preview_and_it_is_subsampled() {
        for (point_count, expected_count) in
            [(1000, None), (MAX_POINTS + 2, Some(MAX_POINTS / 2 + 1))]
        {
            let mesh = Mesh::from_points(vec![CloudPoint::default(); point_count], 0);
            let scene = PlacedScene::from_model(create_model(mesh, DAffine3::IDENTITY));
            let preview = scene.create_preview(DVec3::Y);
            assert_eq!(preview.map(|scene| scene.model.meshes[0].points.len()), expected_count);
        }
    }
}
