//! Finds the prototypes of a scene, and connects them to their proxies.
//!
//! A prototype is a list of meshes that parts place with one transform. No mesh is in two prototypes.
//! The objects of the first mesh, the *proxy objects*, draw the proxy.

use std::collections::{BTreeMap, BTreeSet};

use glam::Vec2;

use super::lod::{LodOptions, MeshCluster, ParentLod, ProxyInput, ProxyInputs, needs_splitting};
use super::render_scene::RenderMesh;
use crate::model::{AlphaMode, Material, Model, Topology};

/// A part with more meshes than this has several prototypes.
const MAX_PROTOTYPE_MESHES: usize = 16;
/// A scene whose parts have fewer triangles than this is fast without proxies.
const MIN_SCENE_TRIANGLES: usize = 20_000;
/// The materials of proxies have this many steps of metalness and of roughness.
const MATERIAL_STEP_COUNT: f32 = 20.0;
/// Their emission drops this many low bits, which leaves 16 steps for each octave.
const DROPPED_EMISSIVE_BITS: u32 = 19;

pub(super) struct Prototype {
    pub meshes: Vec<usize>,
    /// The index of each instance's proxy object. The objects of the other meshes follow it.
    pub proxy_objects: Vec<u32>,
}

/// The prototypes of a scene.
#[derive(Default)]
pub(super) struct Prototypes {
    pub list: Vec<Prototype>,
    pub materials: ProxyMaterials,
}

/// The materials that were added for proxies and aggregates, whose colours are in their vertices.
#[derive(Default)]
pub(super) struct ProxyMaterials {
    indices: BTreeMap<ProxyMaterialKey, usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ProxyMaterialKey {
    metallic_roughness_steps: [u32; 2],
    emissive_bits: [u32; 3],
    unlit: bool,
    double_sided: bool,
}

impl Prototypes {
    /// Groups the static, unsplit triangle meshes.
    pub fn find(
        model: &Model,
        options_by_mesh: &[Option<LodOptions>],
        moving_meshes: &BTreeSet<usize>,
    ) -> Self {
        let is_eligible = Vec::from_iter(model.meshes.iter().enumerate().map(|(index, mesh)| {
            options_by_mesh[index]
                .is_some_and(|options| options.builds_lods && !needs_splitting(mesh, options))
                && mesh.topology == Topology::Triangles
                && !moving_meshes.contains(&index)
        }));
        let objects = model.objects.iter().filter(|object| is_eligible[object.mesh]);
        let triangle_count: usize =
            objects.map(|object| model.meshes[object.mesh].primitive_count()).sum();
        if triangle_count < MIN_SCENE_TRIANGLES {
            return Self::default();
        }
        Self { list: group_meshes(model, &is_eligible), materials: ProxyMaterials::default() }
    }

    /// `used_mesh_indices` has the mesh of each `LodInput`, in ascending order.
    pub fn create_proxy_inputs<'a>(
        &self,
        model: &'a Model,
        meshes: &[RenderMesh],
        used_mesh_indices: &[usize],
    ) -> ProxyInputs<'a> {
        let create_surface = |&mesh: &usize| {
            let input_index = used_mesh_indices.partition_point(|&index| index < mesh);
            (input_index, model.materials[meshes[mesh].material])
        };
        let create_input = |prototype: &Prototype| ProxyInput {
            surfaces: prototype.meshes.iter().map(create_surface).collect(),
            instance_count_log2: prototype.proxy_objects.len().ilog2(),
        };
        ProxyInputs {
            prototypes: self.list.iter().map(create_input).collect(),
            images: &model.images,
        }
    }

    /// `proxies` has a list with at most one cluster for each prototype.
    pub fn attach_proxies(
        &mut self,
        meshes: &mut Vec<RenderMesh>,
        materials: &mut Vec<Material>,
        proxies: Vec<Vec<MeshCluster>>,
    ) {
        for (prototype, mut clusters) in self.list.iter().zip(proxies) {
            let Some(proxy) = clusters.pop() else { continue };
            let Some(summary) = &proxy.proxy_summary else { continue };
            let template = Material {
                double_sided: summary.is_double_sided,
                emissive: summary.splat.emissive,
                ..materials[meshes[prototype.meshes[0]].material]
            };
            let material =
                self.materials.get_or_add(materials, summary.splat.metallic_roughness, &template);
            prototype.attach_proxy(meshes, proxy, material);
        }
    }
}

/// Groups the meshes for which `is_eligible` is true.
fn group_meshes(model: &Model, is_eligible: &[bool]) -> Vec<Prototype> {
    let mut proxy_objects_by_meshes = BTreeMap::<Vec<usize>, Vec<u32>>::new();
    let mut meshes = Vec::new();
    let mut proxy_object = 0;
    while proxy_object < model.objects.len() {
        list_placed_meshes(model, is_eligible, proxy_object, &mut meshes);
        if let Some(proxy_objects) = proxy_objects_by_meshes.get_mut(&meshes) {
            proxy_objects.push(proxy_object as u32);
        } else if !meshes.is_empty() {
            proxy_objects_by_meshes.insert(meshes.clone(), vec![proxy_object as u32]);
        }
        proxy_object += meshes.len().max(1);
    }

    let mut use_counts = vec![0_u32; model.meshes.len()];
    for &mesh in proxy_objects_by_meshes.keys().flatten() {
        use_counts[mesh] += 1;
    }
    let mut prototypes = Vec::new();
    let mut objects_by_mesh = BTreeMap::<usize, Vec<u32>>::new();
    for (meshes, proxy_objects) in proxy_objects_by_meshes {
        if meshes.iter().all(|&mesh| use_counts[mesh] == 1) {
            prototypes.push(Prototype { meshes, proxy_objects });
            continue;
        }
        for (offset, mesh) in (0..).zip(meshes) {
            let objects = proxy_objects.iter().map(|proxy_object| proxy_object + offset);
            objects_by_mesh.entry(mesh).or_default().extend(objects);
        }
    }
    for (mesh, proxy_objects) in objects_by_mesh {
        prototypes.push(Prototype { meshes: vec![mesh], proxy_objects });
    }
    prototypes
}

/// Replaces `meshes` with those of the consecutive objects from `proxy_object` that can share a proxy.
fn list_placed_meshes(
    model: &Model,
    is_eligible: &[bool],
    proxy_object: usize,
    meshes: &mut Vec<usize>,
) {
    // A proxy has one emission, and transparent meshes are replaced at a larger distance.
    let get_class = |mesh: usize| {
        let material = &model.materials[model.meshes[mesh].material];
        (material.unlit, material.emissive, material.alpha_mode == AlphaMode::Blend)
    };
    let first = &model.objects[proxy_object];
    let part_end =
        model.parts.object_range(model.parts.find_part(proxy_object as u32)).end as usize;
    meshes.clear();
    for object in model.objects[proxy_object..part_end].iter().take(MAX_PROTOTYPE_MESHES) {
        if !is_eligible[object.mesh]
            || object.transform != first.transform
            || get_class(object.mesh) != get_class(first.mesh)
        {
            break;
        }
        meshes.push(object.mesh);
    }
}

impl Prototype {
    /// Appends `proxy` to `meshes`, and makes it replace the prototype's meshes at a distance.
    fn attach_proxy(&self, meshes: &mut Vec<RenderMesh>, proxy: MeshCluster, material: usize) {
        let parent_lod = ParentLod { sphere: proxy.lod_sphere, error: proxy.levels[0].error };
        for &mesh in &self.meshes {
            meshes[mesh].cluster.parent_lod = Some(parent_lod);
        }
        meshes[self.meshes[0]].proxy = Some(meshes.len());
        meshes.push(RenderMesh::from_cluster(Topology::Triangles, material, proxy));
    }
}

impl ProxyMaterials {
    /// Returns the index of a white material with about `metallic_roughness` and the emission of
    /// `template`, and with its lighting and its sides.
    pub fn get_or_add(
        &mut self,
        materials: &mut Vec<Material>,
        metallic_roughness: Vec2,
        template: &Material,
    ) -> usize {
        let Material { unlit, double_sided, .. } = *template;
        let steps = (metallic_roughness * MATERIAL_STEP_COUNT).round();
        let emissive_bits = template.emissive.to_array().map(round_emissive_bits);
        let metallic_roughness_steps = steps.as_uvec2().into();
        let key = ProxyMaterialKey { metallic_roughness_steps, emissive_bits, unlit, double_sided };
        *self.indices.entry(key).or_insert_with(|| {
            let [metallic, roughness] = (steps / MATERIAL_STEP_COUNT).into();
            materials.push(Material {
                emissive: emissive_bits.map(f32::from_bits).into(),
                metallic,
                roughness,
                unlit,
                double_sided,
                ..Material::default()
            });
            materials.len() - 1
        })
    }
}

fn round_emissive_bits(radiance: f32) -> u32 {
    let rounded_bits = radiance.to_bits().saturating_add(1 << (DROPPED_EMISSIVE_BITS - 1));
    rounded_bits >> DROPPED_EMISSIVE_BITS << DROPPED_EMISSIVE_BITS
}
