//! Lists the vertex attributes of a glTF file that are not read.

use std::collections::{BTreeMap, BTreeSet};

use gltf::json::Root;
use gltf::json::mesh::Semantic;
use gltf::json::validation::Checked::{Invalid, Valid};
use serde::Deserialize;
use serde::de::IgnoredAny;

const MORPHED_NAMES: [&str; 3] = ["POSITION", "NORMAL", "TANGENT"];

/// The `gltf` crate drops the names of custom attributes, so they are parsed a second time.
#[derive(Deserialize)]
struct AttributeNames {
    meshes: Vec<MeshNames>,
}

#[derive(Deserialize)]
struct MeshNames {
    primitives: Vec<PrimitiveNames>,
}

#[derive(Deserialize)]
struct PrimitiveNames {
    attributes: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    targets: Vec<BTreeMap<String, IgnoredAny>>,
}

/// Returns a warning that lists the custom attributes, the colour sets after the first, and the
/// attributes of morph targets that are not morphed.
pub(super) fn list_ignored_attributes(root: &Root, json_text: &[u8]) -> Option<String> {
    let is_ignored = |semantic| matches!(semantic, &(Invalid | Valid(Semantic::Colors(1..))));
    let mut primitives = root.meshes.iter().flat_map(|mesh| &mesh.primitives);
    if !primitives
        .any(|primitive| primitive.targets.is_some() || primitive.attributes.keys().any(is_ignored))
    {
        return None;
    }
    let document: AttributeNames = serde_json::from_slice(json_text).ok()?;
    let mut ignored_names = BTreeSet::new();
    for primitive in document.meshes.into_iter().flat_map(|mesh| mesh.primitives) {
        ignored_names.extend(primitive.attributes.into_keys().filter(|name| !is_supported(name)));
        let target_names = primitive.targets.into_iter().flat_map(BTreeMap::into_keys);
        let static_names = target_names.filter(|name| !MORPHED_NAMES.contains(&name.as_str()));
        ignored_names.extend(static_names.map(|name| format!("{name} of morph targets")));
    }
    let list = Vec::from_iter(ignored_names).join(", ");
    (!list.is_empty()).then(|| format!("these vertex attributes are ignored: {list}"))
}

fn is_supported(name: &str) -> bool {
    MORPHED_NAMES.contains(&name)
        || name == "COLOR_0"
        || ["TEXCOORD_", "JOINTS_", "WEIGHTS_"].iter().any(|prefix| name.starts_with(prefix))
}
