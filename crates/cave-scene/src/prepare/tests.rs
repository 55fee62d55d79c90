//! Tests of whole scenes, which all nodes must prepare identically.

use glam::{DAffine3, DVec3, Vec2, Vec3, Vec4, dvec3, vec3};
use image::RgbaImage;

use super::lod::{LodInput, LodOptions, ProxyInputs, load_or_build_clusters};
use super::{
    MeshCluster, MeshRoles, PROXY_VERTEX_BYTES, PrepareSettings, RenderScene, TexelEncoding,
    UNTEXTURED_VERTEX_BYTES, oversized_meshes, prepare_scene, select_lod_options,
};
use crate::bulk_data;
use crate::drawing::ShapeRanges;
use crate::model::{
    AlphaMode, Material, Mesh, Model, Object, Texture, TextureSlot, Topology, Vertex,
};
use crate::placement::PlacedScene;

/// Returns a bumpy square grid. It uses no trigonometry, whose results depend on the C library.
fn create_grid(topology: Topology, grid_size: u32) -> Mesh {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for index in 0..grid_size * grid_size {
        let column = index % grid_size;
        let row = index / grid_size;
        let height = (column % 17).abs_diff(8) * (row % 23).abs_diff(11);
        let position = vec3(column as f32, height as f32 / 32.0, row as f32);
        let uv = Vec2::new(position.x, position.z) / grid_size as f32;
        vertices.push(Vertex::new(position, Vec3::Y, uv, Vec4::ONE));
        if topology == Topology::Points {
            indices.push(index);
        } else if column + 1 < grid_size && row + 1 < grid_size {
            let below = index + grid_size;
            indices.extend([index, below, below + 1, index, below + 1, index + 1]);
        }
    }
    Mesh::new(topology, vertices, indices, 0)
}

fn create_model(meshes: Vec<Mesh>) -> Model {
    let objects = (0..meshes.len()).map(|mesh| Object { mesh, transform: DAffine3::IDENTITY });
    Model {
        objects: objects.collect(),
        meshes,
        materials: vec![Material::default()],
        ..Model::default()
    }
}

fn prepare_model(model: Model) -> RenderScene {
    let settings = PrepareSettings { builds_lods: true, compresses_images: true, cache: None };
    prepare_scene(PlacedScene::from_model(model), None, &settings)
}

pub(super) fn hash_value(value: &impl serde::Serialize) -> blake3::Hash {
    let encoded = bulk_data::encode(value, Vec::new()).unwrap();
    blake3::hash(&[encoded.metadata, encoded.data_segments.concat()].concat())
}

/// Covers chains, cluster hierarchies, point clouds, fragments, proxies, aggregates, compression and
/// deformable chains.
fn hash_sample_scene() -> blake3::Hash {
    let mut fragmented_mesh = create_grid(Topology::Triangles, 140);
    let corners = fragmented_mesh.indices.iter().zip(0..).map(|(&index, corner)| {
        let vertex = fragmented_mesh.vertices[index as usize];
        Vertex::from_position(Vec3::from(vertex.position) + Vec3::Y * (corner / 3 % 7) as f32)
    });
    let vertices = Vec::from_iter(corners);
    let indices = (0..vertices.len() as u32).collect();
    fragmented_mesh = Mesh::new(Topology::Triangles, vertices, indices, 0);
    let mut model = create_model(vec![
        Mesh { material: 1, ..create_grid(Topology::Triangles, 40) },
        create_grid(Topology::Triangles, 140),
        create_grid(Topology::Points, 140),
        fragmented_mesh,
    ]);
    let mut textured = Material::default();
    *textured.texture_mut(TextureSlot::BaseColor) = Some(Texture::default());
    model.materials.push(textured);
    model.images.push(RgbaImage::from_fn(64, 64, |x, y| [4 * x as u8, 4 * y as u8, 9, 255].into()));
    for index in 1..100 {
        let transform = DAffine3::from_translation(DVec3::X * f64::from(50 * index));
        model.objects.push(Object { mesh: 0, transform });
    }
    let scene = prepare_model(model);
    assert_eq!(scene.images[0].encoding, TexelEncoding::Bc7);
    assert!(scene.meshes.iter().filter(|mesh| mesh.proxy.is_some()).count() > 1);
    assert!(!scene.hierarchy.object_order.is_empty());

    let options = LodOptions {
        builds_lods: true,
        is_deformed: true,
        allows_splitting: false,
        is_split_for_streaming: false,
        keeps_uvs: true,
        is_heavily_instanced: false,
    };
    let input = LodInput { mesh: create_grid(Topology::Triangles, 40), options };
    hash_value(&(scene, load_or_build_clusters(vec![input], &ProxyInputs::default(), None)))
}

/// If this fails, update the hash. If a vertex, texel or error has changed, also increment the
/// cluster's `PROTOCOL_VERSION`, because viewers with different levels must not share a room.
#[test]
#[cfg(target_arch = "x86_64")]
fn prepared_scene_is_pinned() {
    assert_eq!(&hash_sample_scene().to_hex()[..16], "7d219b4364c95138");
}

#[test]
fn prepared_scene_does_not_depend_on_thread_count() {
    let [serial_hash, parallel_hash] = [1, 5].map(|thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(hash_sample_scene)
    });
    assert_eq!(serial_hash, parallel_hash);
}

#[test]
fn part_in_map_coordinates_has_one_proxy_for_its_meshes() {
    let meshes = [dvec3(3000.0, 0.0, 0.0), dvec3(3030.0, 5.0, 0.0)].map(|offset| {
        let Mesh { mut vertices, indices, .. } = create_grid(Topology::Triangles, 80);
        for vertex in &mut vertices {
            vertex.position = (Vec3::from(vertex.position) + offset.as_vec3()).into();
        }
        Mesh::new(Topology::Triangles, vertices, indices, 0)
    });
    let mut model = create_model(meshes.into());
    model.parts.push_parts(0, 1, 2, "part");
    let scene = prepare_model(model);
    assert!(scene.meshes[0].bounds.min.x.abs() < 512.0, "the mesh was not recentred");
    assert_eq!(scene.meshes.iter().filter(|mesh| mesh.proxy.is_some()).count(), 1);
}

#[test]
fn meshes_that_exceed_a_page_are_split_only_if_they_take_much_memory() {
    let model =
        create_model([120, 40, 120, 140].map(|size| create_grid(Topology::Triangles, size)).into());
    let mut roles = MeshRoles::new(&model, &ShapeRanges::default());
    let options = select_lod_options(&model, &roles, true);
    assert!(oversized_meshes::select_meshes(&model, &options, 2 << 20).is_empty());
    roles.oversized = oversized_meshes::select_meshes(&model, &options, 1 << 20);
    assert_eq!(roles.oversized, [0, 2].into());

    let options = select_lod_options(&model, &roles, true)[0].unwrap();
    let input = LodInput { mesh: model.meshes[0].clone(), options };
    let clusters = load_or_build_clusters(vec![input], &ProxyInputs::default(), None).remove(0);
    let resident_count = clusters.iter().filter(|cluster| cluster.parent_lod.is_none()).count();
    assert!(clusters.len() > 50 && resident_count == 1, "{resident_count} of {}", clusters.len());
}

#[test]
fn alpha_tested_mesh_without_holes_gets_the_proxy_of_an_opaque_one() {
    let [opaque, masked] = [AlphaMode::Opaque, AlphaMode::Mask].map(|alpha_mode| {
        let mut model = create_model(vec![create_grid(Topology::Triangles, 110)]);
        model.materials[0].alpha_mode = alpha_mode;
        let scene = prepare_model(model);
        scene.meshes[scene.meshes[0].proxy.unwrap()].cluster.clone()
    });
    assert!(opaque.levels.len() > 1, "{:?}", opaque.levels);
    assert_eq!(hash_value(&masked), hash_value(&opaque));
}

#[test]
fn proxy_of_a_part_with_mixed_sides_has_back_faces_for_its_double_sided_mesh() {
    let [one_sided, mixed, double_sided] =
        [[false, false], [false, true], [true, true]].map(|sides| {
            let meshes =
                [0, 1].map(|material| Mesh { material, ..create_grid(Topology::Triangles, 80) });
            let mut model = create_model(meshes.into());
            model.materials =
                sides.map(|double_sided| Material { double_sided, ..Material::default() }).into();
            model.parts.push_parts(0, 1, 2, "part");
            let scene = prepare_model(model);
            let proxy = &scene.meshes[scene.meshes[0].proxy.unwrap()];
            let back_face_count = count_downward_normals(&proxy.cluster);
            (scene.materials[proxy.material].double_sided, back_face_count > 0)
        });
    assert_eq!([one_sided, mixed, double_sided], [(false, false), (false, true), (true, false)]);
}

/// Counts the vertices of a proxy's meshes whose normals point down.
fn count_downward_normals(proxy: &MeshCluster) -> usize {
    let vertices = proxy.vertex_data.chunks(PROXY_VERTEX_BYTES);
    let mesh_vertices = vertices.filter(|vertex| vertex[UNTEXTURED_VERTEX_BYTES..] == [0; 4]);
    let normals = mesh_vertices.map(|vertex| {
        Vertex { normal: bytemuck::pod_read_unaligned(&vertex[12..16]), ..Vertex::default() }
            .normal()
    });
    normals.filter(|normal| normal.y < -0.5).count()
}
