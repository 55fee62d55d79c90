use glam::{DAffine3, Vec3, dvec3, vec3};

use crate::model::{Material, Mesh, Model, Object, Topology, Vertex};
use crate::placement::PlacedScene;
use crate::prepare::{HierarchyQuery, PrepareSettings, RenderScene, prepare_scene};

/// Prepares a square grid of parts with a pitch of 2 m. Each part has two triangles with different
/// materials.
fn prepare_grid(row_count: u32) -> RenderScene {
    let mut model = Model { materials: vec![Material::default(); 2], ..Model::default() };
    for (material, apex) in [Vec3::Y, vec3(0.0, 1.0, 1.0)].into_iter().enumerate() {
        let vertices = [Vec3::ZERO, Vec3::X, apex].map(Vertex::from_position);
        model.meshes.push(Mesh::new(Topology::Triangles, vertices.into(), vec![0, 1, 2], material));
    }
    for index in 0..row_count * row_count {
        let cell = dvec3((index % row_count).into(), 0.0, (index / row_count).into());
        let transform = DAffine3::from_translation(2.0 * cell);
        model.objects.extend([0, 1].map(|mesh| Object { mesh, transform }));
    }
    model.parts.push_parts(0, model.objects.len() / 2, 2, "part");
    let settings = PrepareSettings { builds_lods: true, ..PrepareSettings::default() };
    prepare_scene(PlacedScene::from_model(model), None, &settings)
}

fn list_selected(scene: &RenderScene, lod_error_per_metre: f64, overridden: &[u32]) -> Vec<u32> {
    let query = HierarchyQuery { lod_error_per_metre, ..HierarchyQuery::default() };
    let mut selected = Vec::new();
    scene.hierarchy.visit_selected_ranges(&query, overridden, |range| selected.extend(range));
    selected.sort_unstable();
    selected
}

#[test]
fn error_of_zero_selects_each_object_once_and_no_aggregate() {
    let scene = prepare_grid(101);
    let order = &scene.hierarchy.object_order;
    let mut objects =
        Vec::from_iter(list_selected(&scene, 0.0, &[]).iter().map(|&index| order[index as usize]));
    objects.sort_unstable();
    assert_eq!(objects, Vec::from_iter(0..2 * 101 * 101));
}

#[test]
fn selection_hardly_grows_with_the_scene() {
    let [small_count, large_count] =
        [101, 320].map(|row_count| list_selected(&prepare_grid(row_count), 0.01, &[]).len());
    assert!(large_count < small_count * 13 / 10, "{small_count} and {large_count} objects");
}

#[test]
fn no_aggregate_replaces_an_overridden_part() {
    let scene = prepare_grid(101);
    let order = &scene.hierarchy.object_order;
    let farthest_proxy_object = 2 * (101 * 101 - 1);
    let index = order.iter().position(|&object| object == farthest_proxy_object).unwrap() as u32;
    assert!(!list_selected(&scene, 0.1, &[]).contains(&index));
    let selected = list_selected(&scene, 0.1, &[index]);
    assert!(selected.contains(&index));
    assert!(selected.len() < 1000, "{} objects", selected.len());
}

#[test]
fn aggregates_do_not_depend_on_thread_count() {
    let [serial, parallel] = [1, 5].map(|thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let meshes = pool.install(|| prepare_grid(101)).meshes;
        Vec::from_iter(meshes.into_iter().map(|mesh| mesh.cluster.vertex_data))
    });
    assert!(serial.len() > 100, "{} meshes", serial.len());
    assert_eq!(serial, parallel);
}

#[test]
fn distinct_parts_share_an_aggregate_as_soon_as_each_is_one_splat() {
    let mut model = Model { materials: vec![Material::default()], ..Model::default() };
    for mesh in 0..32 * 320 {
        let vertices = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z].map(Vertex::from_position);
        model.meshes.push(Mesh::new(
            Topology::Triangles,
            vertices.into(),
            vec![0, 1, 2, 0, 2, 3],
            0,
        ));
        let transform = DAffine3::from_translation(dvec3(50.0 * mesh as f64, 0.0, 0.0));
        model.objects.push(Object { mesh, transform });
    }
    let settings = PrepareSettings { builds_lods: true, ..PrepareSettings::default() };
    let scene = prepare_scene(PlacedScene::from_model(model), None, &settings);
    let [near_count, far_count] = [0.2, 0.3].map(|lod_error_floor| {
        let query = HierarchyQuery { lod_error_floor, ..HierarchyQuery::default() };
        let mut count = 0;
        scene.hierarchy.visit_selected_ranges(&query, &[], |range| count += range.len());
        count
    });
    assert_eq!([near_count, far_count], [32 * 320, 320]);
}
