//! Loads FBX with ufbx, which converts the scene to metres with Y up.

mod animation;
mod math;
mod mesh;

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use cave_room::config::{LengthUnit, UpAxis};
use glam::DAffine3;
use rayon::prelude::*;

use super::alpha_modes::apply_vertex_alpha;
use super::dependency_search::DependencyKind;
use super::invalid_vertices::format_removal_warning;
use super::large_polygons::PolygonTooComplex;
use super::progress::ProgressReporter;
use super::resolver::FileResolver;
use super::ufbx_material::add_materials;
use crate::load_guard::{is_load_cancelled, reserve_memory};
use crate::{AnimatedObject, Deformer, Model, Object, Rig, Skin};
use math::convert_matrix;
use mesh::{ConvertedMesh, InvalidVertexIndex};

/// Each ufbx allocator may use this many bytes, plus [`MAX_EXPANSION_RATIO`] for each file byte.
const BASE_MEMORY_LIMIT: usize = 1 << 26;
/// This is above the compression ratio that deflate can reach.
const MAX_EXPANSION_RATIO: usize = 2000;
/// The memory that parsing usually takes for each byte of the file.
const TYPICAL_EXPANSION_RATIO: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum FbxError {
    #[error("the file is corrupt or truncated: {description}")]
    Parse { description: String },
    #[error(transparent)]
    InvalidVertexIndex(#[from] InvalidVertexIndex),
    #[error(transparent)]
    Polygon(#[from] PolygonTooComplex),
}

/// Identifies a converted mesh. Nodes that share an FBX mesh may assign it different materials.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MeshKey {
    mesh_id: u32,
    material_ids: Vec<u32>,
}

/// An FBX mesh whose primitives have been added to the model.
struct AddedMesh {
    primitives: Vec<AddedPrimitive>,
    /// The translation to the origin that the vertices are relative to.
    node_from_mesh: DAffine3,
    skin: Option<Skin>,
}

struct AddedPrimitive {
    mesh_index: usize,
    deformer: Option<Arc<Deformer>>,
}

pub(super) fn load(
    bytes: Vec<u8>,
    resolver: &mut FileResolver,
    progress: &ProgressReporter,
) -> Result<Model, FbxError> {
    let scene = parse_scene(&bytes, progress)?;
    drop(bytes);
    let mut model =
        Model { unit: Some(LengthUnit::METRE), up_axis: Some(UpAxis::Y), ..Model::default() };
    let materials: Vec<_> = (&scene.materials).into_iter().collect();
    add_materials(&mut model, &materials, |name| {
        resolver.read_dependency(name, DependencyKind::Image)
    });
    let meshes = add_meshes(&mut model, &scene)?;
    let mut rig = Rig {
        joints: (&scene.nodes).into_iter().map(animation::convert_joint).collect(),
        clips: animation::bake_clips(&scene),
        ..Rig::default()
    };
    for (key, node) in list_visible_mesh_nodes(&scene) {
        add_node_objects(&mut model, &mut rig, node, &meshes[&key]);
    }
    model.rigs.push(rig);

    // An FBX camera looks along its +X axis, and a model's camera along its -Z axis.
    let node_from_camera = DAffine3::from_rotation_y(-FRAC_PI_2);
    for node in scene.nodes.iter().filter(|node| node.camera.is_some()) {
        model.cameras.push(convert_matrix(node.node_to_world) * node_from_camera);
    }
    if scene.meshes.iter().any(|mesh| mesh.vertex_color.exists) {
        apply_vertex_alpha(&mut model);
    }
    model.warnings.extend(list_ignored_features(&scene));
    Ok(model)
}

/// Returns a warning for each kind of content of `scene` that is not converted.
fn list_ignored_features(scene: &ufbx::Scene) -> impl Iterator<Item = String> {
    let curve_count = scene.nurbs_curves.len() + scene.line_curves.len();
    let features = [
        ("blend shapes", !scene.blend_deformers.is_empty()),
        ("geometry caches", !scene.cache_deformers.is_empty()),
        ("lights", !scene.lights.is_empty()),
        ("curves", curve_count > 0),
        ("NURBS surfaces", !scene.nurbs_surfaces.is_empty()),
        ("UV sets after the first", scene.meshes.iter().any(|mesh| mesh.uv_sets.len() > 1)),
        ("colour sets after the first", scene.meshes.iter().any(|mesh| mesh.color_sets.len() > 1)),
        ("texture layers after the first", scene.textures.iter().any(|map| map.layers.len() > 1)),
    ];
    let present_features = features.into_iter().filter(|&(_, is_present)| is_present);
    present_features.map(|(name, _)| format!("FBX {name} are not supported, and are ignored"))
}

fn parse_scene(bytes: &[u8], progress: &ProgressReporter) -> Result<ufbx::SceneRoot, FbxError> {
    // ufbx reports a failed allocation as an error, but the kernel grants more than it has.
    reserve_memory("the geometry", TYPICAL_EXPANSION_RATIO * bytes.len());
    let create_allocator = || ufbx::AllocatorOpts {
        memory_limit: BASE_MEMORY_LIMIT + MAX_EXPANSION_RATIO * bytes.len(),
        ..Default::default()
    };
    let report_progress = |state: &ufbx::Progress| {
        progress.set_completed(state.bytes_read);
        if is_load_cancelled() {
            ufbx::ProgressResult::Cancel
        } else {
            ufbx::ProgressResult::Continue
        }
    };
    let options = ufbx::LoadOpts {
        file_format: ufbx::FileFormat::Fbx,
        target_axes: ufbx::CoordinateAxes::right_handed_y_up(),
        target_unit_meters: 1.0,
        // With helper nodes, a node's world transform is its parent's times its local transform.
        geometry_transform_handling: ufbx::GeometryTransformHandling::HelperNodes,
        inherit_mode_handling: ufbx::InheritModeHandling::HelperNodes,
        use_blender_pbr_material: true,
        skip_mesh_parts: true,
        temp_allocator: create_allocator(),
        result_allocator: create_allocator(),
        progress_cb: ufbx::ProgressCb::Ref(&report_progress),
        ..Default::default()
    };
    ufbx::load_memory(bytes, options)
        .map_err(|error| FbxError::Parse { description: error.description.to_string() })
}

fn list_visible_mesh_nodes(scene: &ufbx::Scene) -> impl Iterator<Item = (MeshKey, &ufbx::Node)> {
    (&scene.nodes).into_iter().filter(|node| node.visible).filter_map(|node| {
        let key = MeshKey {
            mesh_id: node.mesh.as_ref()?.element.typed_id,
            material_ids: node.materials.iter().map(|material| material.element.typed_id).collect(),
        };
        Some((key, node))
    })
}

/// Converts the meshes of all visible nodes in parallel, and adds their primitives to `model`.
/// It takes the `SceneRoot`, because that is `Sync` and the `Scene` in it is not.
fn add_meshes(
    model: &mut Model,
    scene: &ufbx::SceneRoot,
) -> Result<BTreeMap<MeshKey, AddedMesh>, FbxError> {
    let node_by_key: BTreeMap<_, _> = list_visible_mesh_nodes(scene)
        .map(|(key, node)| (key, node.element.typed_id as usize))
        .collect();
    let converted_meshes = node_by_key
        .into_par_iter()
        .map(|(key, node_index)| {
            let source = &scene.meshes[key.mesh_id as usize];
            let materials = &scene.nodes[node_index].materials;
            let converted =
                mesh::convert_mesh(source, materials, scene.materials.len(), &model.materials)?;
            Ok((key, converted))
        })
        .collect::<Result<Vec<_>, FbxError>>()?;
    let removed_count = converted_meshes.iter().map(|(_, mesh)| mesh.removed_count).sum();
    model.warnings.extend(format_removal_warning(removed_count));
    let mut meshes = BTreeMap::new();
    for (key, converted) in converted_meshes {
        let skin_deformer = (&scene.meshes[key.mesh_id as usize].skin_deformers).into_iter().next();
        meshes.insert(key, add_primitives(model, converted, skin_deformer));
    }
    Ok(meshes)
}

fn add_primitives(
    model: &mut Model,
    converted: ConvertedMesh,
    skin_deformer: Option<&ufbx::SkinDeformer>,
) -> AddedMesh {
    let mut primitives = Vec::new();
    for primitive in converted.primitives {
        // A mesh of points has no vertices to deform.
        let deformer = skin_deformer
            .filter(|_| !primitive.mesh.vertices.is_empty())
            .map(|skin_deformer| Arc::new(animation::create_deformer(skin_deformer, &primitive)));
        primitives.push(AddedPrimitive { mesh_index: model.meshes.len(), deformer });
        model.meshes.push(primitive.mesh);
    }
    let node_from_mesh = DAffine3::from_translation(converted.origin);
    let skin =
        skin_deformer.map(|skin_deformer| animation::convert_skin(skin_deformer, node_from_mesh));
    AddedMesh { primitives, node_from_mesh, skin }
}

/// Adds one object for each primitive of `mesh`, and makes them one part that follows `node`.
fn add_node_objects(model: &mut Model, rig: &mut Rig, node: &ufbx::Node, mesh: &AddedMesh) {
    model.parts.push_parts(model.objects.len(), 1, mesh.primitives.len(), &node.element.name);
    let transform = convert_matrix(node.geometry_to_world) * mesh.node_from_mesh;
    for primitive in &mesh.primitives {
        rig.animated_objects.push(AnimatedObject {
            object: model.objects.len(),
            joint: node.element.typed_id as usize,
            offset: mesh.node_from_mesh,
            deformer: primitive.deformer.clone(),
            skin: if primitive.deformer.is_some() { mesh.skin.clone() } else { None },
        });
        model.objects.push(Object { mesh: primitive.mesh_index, transform });
    }
}
