//! Reads the local transforms of glTF nodes, and their `EXT_mesh_gpu_instancing` transforms.

use glam::{DAffine3, DMat4, DVec3, Quat, Vec3, Vec4};
use gltf::json::{Index, Node, Root};
use serde::Deserialize;

use super::accessor::read_optional_floats;
use super::document::Document;
use super::error::GltfError;
use super::extensions::{CESIUM_RTC, GPU_INSTANCING};
use crate::{Joint, Trs};

/// The `gltf` crate parses numbers as `f32`, whose spacing exceeds a millimetre beyond this many
/// metres.
const MAX_F32_COORDINATE: f32 = 1e4;

/// The node transforms of a file, parsed a second time as `f64`.
#[derive(Default, Deserialize)]
pub(super) struct PreciseTransforms {
    /// Empty if `f32` is precise enough.
    nodes: Vec<PreciseTransform>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct PreciseTransform {
    translation: Option<DVec3>,
    matrix: Option<DMat4>,
}

impl PreciseTransforms {
    /// Parses `json_text` again if a node of `root` has large coordinates.
    pub fn parse_if_needed(root: &Root, json_text: &[u8]) -> Self {
        if root.nodes.iter().any(has_large_coordinates) {
            serde_json::from_slice(json_text).unwrap_or_default()
        } else {
            Self::default()
        }
    }

    /// Returns a joint with the local transform of `node`, and without a parent.
    pub fn create_joint(&self, index: Index<Node>, node: &Node) -> Joint {
        let precise = self.nodes.get(index.value()).copied().unwrap_or_default();
        let rotation = node.rotation.map(|rotation| rotation.0);
        let mut trs = create_trs(node.scale, rotation, node.translation);
        if let Some(translation) = precise.translation {
            trs.translation = translation;
        }
        let matrix = node.matrix.map(|columns| DMat4::from_cols_array(&columns.map(f64::from)));
        let local_transform = match precise.matrix.or(matrix) {
            Some(matrix) => DAffine3::from_mat4(matrix),
            None => compose_transform(&trs),
        };
        Joint { local_transform, trs, ..Joint::default() }
    }
}

/// Returns the translation to the centre of `CESIUM_RTC`, or the identity without that extension.
pub(super) fn read_center_transform(root: &Root) -> DAffine3 {
    let extension = root.extensions.as_ref().and_then(|set| set.others.get(CESIUM_RTC));
    let center = extension.and_then(|extension| DVec3::deserialize(&extension["center"]).ok());
    // The centre is in Earth-fixed coordinates with Z up, whereas the nodes have Y up.
    let translation = center.map(|center| DVec3::new(center.x, center.z, -center.y));
    DAffine3::from_translation(translation.unwrap_or_default())
}

fn has_large_coordinates(node: &Node) -> bool {
    let mut values = node.translation.iter().flatten().chain(node.matrix.iter().flatten());
    values.any(|value| value.abs() > MAX_F32_COORDINATE)
}

/// The instances of a node's mesh. An attribute that is absent or too short has its default value.
pub(super) struct Instances {
    pub count: usize,
    scales: Vec<[f32; 3]>,
    rotations: Vec<[f32; 4]>,
    translations: Vec<[f32; 3]>,
}

impl Instances {
    /// Reads the instances of `node`. Without the extension there is one, with the identity.
    pub fn read(document: &Document, node: &Node) -> Result<Self, GltfError> {
        let extension = node.extensions.as_ref().and_then(|set| set.others.get(GPU_INSTANCING));
        let find_accessor = |name: &str| {
            let index = extension?["attributes"][name].as_u64()?;
            Some(Index::new(index as u32))
        };
        let scales = read_optional_floats(document, find_accessor("SCALE"), None)?;
        let translations = read_optional_floats(document, find_accessor("TRANSLATION"), None)?;
        let rotations = read_optional_floats(document, find_accessor("ROTATION"), None)?;
        let count = match extension {
            Some(_) => scales.len().max(rotations.len()).max(translations.len()),
            None => 1,
        };
        Ok(Self { count, scales, rotations, translations })
    }

    /// Returns the transform from the space of the instance `index` to its node's space.
    #[inline]
    pub fn compute_transform(&self, index: usize) -> DAffine3 {
        compose_transform(&create_trs(
            self.scales.get(index).copied(),
            self.rotations.get(index).copied(),
            self.translations.get(index).copied(),
        ))
    }
}

#[inline]
fn create_trs(
    scale: Option<[f32; 3]>,
    rotation: Option<[f32; 4]>,
    translation: Option<[f32; 3]>,
) -> Trs {
    let rotation = rotation.map_or(Vec4::W, |rotation| Vec4::from(rotation).normalize_or(Vec4::W));
    Trs {
        scale: scale.map_or(Vec3::ONE, Vec3::from).as_dvec3(),
        rotation: Quat::from_vec4(rotation).as_dquat().normalize(),
        translation: translation.map_or(Vec3::ZERO, Vec3::from).as_dvec3(),
    }
}

#[inline]
fn compose_transform(trs: &Trs) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(trs.scale, trs.rotation, trs.translation)
}
