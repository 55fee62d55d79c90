//! The names of the supported glTF extensions, and the policy for the others.

use gltf::json;
use serde_json::Value;

use super::error::GltfError;

pub(super) const CESIUM_RTC: &str = "CESIUM_RTC";
pub(super) const DRACO_COMPRESSION: &str = "KHR_draco_mesh_compression";
pub(super) const EMISSIVE_STRENGTH: &str = "KHR_materials_emissive_strength";
pub(super) const EXT_MESHOPT_COMPRESSION: &str = "EXT_meshopt_compression";
pub(super) const GPU_INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub(super) const KHR_MESHOPT_COMPRESSION: &str = "KHR_meshopt_compression";
pub(super) const LIGHTS_PUNCTUAL: &str = "KHR_lights_punctual";
pub(super) const NODE_VISIBILITY: &str = "KHR_node_visibility";
pub(super) const SPECULAR_GLOSSINESS: &str = "KHR_materials_pbrSpecularGlossiness";
pub(super) const TEXTURE_AVIF: &str = "EXT_texture_avif";
pub(super) const TEXTURE_BASISU: &str = "KHR_texture_basisu";
pub(super) const TEXTURE_TRANSFORM: &str = "KHR_texture_transform";
pub(super) const TEXTURE_WEBP: &str = "EXT_texture_webp";
pub(super) const TRANSMISSION: &str = "KHR_materials_transmission";
pub(super) const UNLIT: &str = "KHR_materials_unlit";
/// This needs no code of its own, because accessors of every component type are supported.
const MESH_QUANTIZATION: &str = "KHR_mesh_quantization";

const SUPPORTED_EXTENSIONS: [&str; 16] = [
    CESIUM_RTC,
    DRACO_COMPRESSION,
    EMISSIVE_STRENGTH,
    EXT_MESHOPT_COMPRESSION,
    GPU_INSTANCING,
    KHR_MESHOPT_COMPRESSION,
    LIGHTS_PUNCTUAL,
    MESH_QUANTIZATION,
    NODE_VISIBILITY,
    SPECULAR_GLOSSINESS,
    TEXTURE_AVIF,
    TEXTURE_BASISU,
    TEXTURE_TRANSFORM,
    TEXTURE_WEBP,
    TRANSMISSION,
    UNLIT,
];

/// Returns a warning for each unsupported extension. Fails if a required one affects geometry.
pub(super) fn check_extensions(root: &json::Root) -> Result<Vec<String>, GltfError> {
    let mut ignored_names = Vec::new();
    // Some exporters omit a material's extensions from `extensionsUsed`.
    let material_extensions = root.materials.iter().flat_map(|material| &material.extensions);
    let declared_names = root.extensions_used.iter().chain(&root.extensions_required);
    for name in declared_names.chain(material_extensions.flat_map(|set| set.others.keys())) {
        if SUPPORTED_EXTENSIONS.contains(&name.as_str()) || ignored_names.contains(&name) {
            continue;
        }
        if root.extensions_required.contains(name) && !affects_only_appearance(name) {
            return Err(GltfError::UnsupportedExtension { name: name.clone() });
        }
        ignored_names.push(name);
    }
    let format_warning = |name| format!("extension {name} is not supported, and is ignored");
    Ok(ignored_names.into_iter().map(format_warning).collect())
}

fn affects_only_appearance(name: &str) -> bool {
    name.starts_with("KHR_materials_")
        || name.contains("_texture_")
        || name.contains("_lights_")
        || name.contains("_animation_")
}

/// Returns a numeric property of an extension, or `default` if it is absent or not a number.
pub(super) fn read_f32_or(property: &Value, default: f32) -> f32 {
    property.as_f64().map_or(default, |number| number as f32)
}
