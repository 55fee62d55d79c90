//! The inputs of the proxies, and the order in which a prototype's clusters are built.

use std::collections::BTreeSet;

use image::RgbaImage;
use serde::Serialize;

use super::builder::build_proxy;
use super::surface::Surface;
use crate::model::{Material, TextureSlot};
use crate::prepare::image_hash::hash_image;
use crate::prepare::lod::LodInput;
use crate::prepare::lod::cluster_builder::build_clusters;
use crate::prepare::lod::mesh_cluster::MeshCluster;

/// One prototype.
#[derive(Clone, Serialize)]
pub(in crate::prepare) struct ProxyInput {
    /// For each mesh, the index of its [`LodInput`] and its material.
    pub surfaces: Vec<(usize, Material)>,
    /// The binary logarithm of the number of instances.
    pub instance_count_log2: u32,
}

/// Everything besides the meshes that determines the proxies of a scene.
#[derive(Clone, Default)]
pub(in crate::prepare) struct ProxyInputs<'a> {
    pub prototypes: Vec<ProxyInput>,
    pub images: &'a [RgbaImage],
}

/// A prototype that owns its meshes.
pub(in crate::prepare::lod) struct PrototypeMeshes<'a> {
    prototype: &'a ProxyInput,
    /// One for each of the prototype's surfaces.
    inputs: Vec<LodInput>,
    images: &'a [RgbaImage],
}

pub(in crate::prepare::lod) struct PrototypeClusters {
    /// For each mesh, the index of its [`LodInput`] and its own clusters.
    pub chains: Vec<(usize, Vec<MeshCluster>)>,
    /// It is absent if the prototype has no area.
    pub proxy: Option<MeshCluster>,
}

impl ProxyInputs<'_> {
    pub fn update_hash(&self, hasher: &mut blake3::Hasher) {
        hasher.update(&postcard::to_vec(&self.prototypes).unwrap_or_default());
        let mut image_indices = BTreeSet::new();
        for (_, material) in self.prototypes.iter().flat_map(|prototype| &prototype.surfaces) {
            let slots =
                [TextureSlot::BaseColor, TextureSlot::Emissive, TextureSlot::MetallicRoughness];
            let textures = slots.into_iter().filter_map(|slot| material.texture(slot));
            image_indices.extend(textures.map(|texture| texture.image));
        }
        for image in image_indices.into_iter().map(|index| &self.images[index]) {
            hasher.update(&hash_image(image));
        }
    }

    /// Moves the meshes of each prototype out of `inputs`.
    pub(in crate::prepare::lod) fn take_prototypes(
        &self,
        inputs: &mut [Option<LodInput>],
    ) -> Vec<PrototypeMeshes<'_>> {
        let take_meshes = |prototype| PrototypeMeshes {
            prototype,
            inputs: prototype
                .surfaces
                .iter()
                .filter_map(|&(index, _)| inputs[index].take())
                .collect(),
            images: self.images,
        };
        self.prototypes.iter().map(take_meshes).collect()
    }
}

impl PrototypeMeshes<'_> {
    /// Builds each mesh's own levels, and then a proxy that depends on how far those got.
    pub fn build_clusters(self) -> PrototypeClusters {
        let mut chains = Vec::new();
        let mut surfaces = Vec::new();
        for ((input_index, material), input) in self.prototype.surfaces.iter().zip(&self.inputs) {
            surfaces.push(Surface::new(&input.mesh, material, self.images));
            chains.push((*input_index, build_clusters(input.clone())));
        }
        // The meshes of a prototype are not split, so each has one cluster.
        let own_levels = Vec::from_iter(chains.iter().map(|(_, clusters)| &*clusters[0].levels));
        let proxy = build_proxy(&surfaces, &own_levels, self.prototype.instance_count_log2);
        PrototypeClusters { chains, proxy }
    }
}
