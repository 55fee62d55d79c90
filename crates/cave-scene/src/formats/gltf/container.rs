//! Parses the GLB container and the JSON of a glTF file, and reads the URIs that it references.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use gltf::json;
use serde_json::Value;

use super::error::GltfError;
use crate::formats::dependency_search::DependencyKind;
use crate::formats::resolver::FileResolver;

const GLB_MAGIC: &[u8] = b"glTF";
/// A GLB header has the magic, a 32-bit version and the 32-bit length of the file.
const GLB_HEADER_BYTES: usize = 12;
const GLB_VERSION_OFFSET: usize = 4;
const GLB_LENGTH_OFFSET: usize = 8;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The top-level parts of a `.gltf` or `.glb` file.
pub(super) struct Container<'a> {
    pub json_text: Cow<'a, [u8]>,
    /// The `BIN` chunk of a GLB.
    pub binary_chunk: Option<Cow<'a, [u8]>>,
}

pub(super) fn split_container(bytes: &[u8]) -> Result<Container<'_>, GltfError> {
    if !bytes.starts_with(GLB_MAGIC) {
        let json_text = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes);
        return Ok(Container { json_text: json_text.into(), binary_chunk: None });
    }
    // The `gltf` crate subtracts the header's size from the declared length without a check.
    if let Some(length) = bytes.get(GLB_LENGTH_OFFSET..).and_then(<[u8]>::first_chunk)
        && (u32::from_le_bytes(*length) as usize) < GLB_HEADER_BYTES
    {
        return Err(GltfError::InvalidGlbLength);
    }
    if bytes.get(GLB_VERSION_OFFSET) == Some(&1) {
        return Err(GltfError::UnsupportedVersion);
    }
    let glb = gltf::Glb::from_slice(bytes).map_err(GltfError::InvalidGlb)?;
    Ok(Container { json_text: glb.json, binary_chunk: glb.bin })
}

pub(super) fn parse_json(json_text: &[u8]) -> Result<json::Root, GltfError> {
    let strict_error = match json::Root::from_slice(json_text) {
        Ok(root) => return Ok(root),
        Err(error) => GltfError::InvalidJson(error),
    };
    let Ok(mut document) = serde_json::from_slice::<Value>(json_text) else {
        return Err(strict_error);
    };
    // glTF 1.0 has dictionaries where 2.0 has arrays.
    if document["meshes"].is_object() {
        return Err(GltfError::UnsupportedVersion);
    }
    normalize_optional_properties(&mut document);
    // Only the first error has a line number.
    serde_json::from_value(document).map_err(|_| strict_error)
}

/// The `gltf` crate requires `nodes` in every scene and a target node in every animation channel,
/// although the specification does not. This adds empty lists, and removes such channels.
fn normalize_optional_properties(document: &mut Value) {
    for scene in get_array_mut(document, "scenes") {
        if let Some(scene) = scene.as_object_mut() {
            scene.entry("nodes").or_insert(Value::Array(Vec::new()));
        }
    }
    for animation in get_array_mut(document, "animations") {
        if let Some(Value::Array(channels)) = animation.get_mut("channels") {
            channels.retain(|channel| channel["target"].get("node").is_some());
        }
    }
}

/// Returns the items of the array `parent[key]`, or none if there is no such array.
fn get_array_mut<'a>(parent: &'a mut Value, key: &str) -> &'a mut [Value] {
    match parent.get_mut(key) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

/// Decodes a base64 data URI, or reads the file that a percent-encoded URI names.
pub(super) fn read_uri(
    uri: &str,
    kind: DependencyKind,
    resolver: &mut FileResolver,
) -> Result<Vec<u8>, GltfError> {
    if let Some(content) = uri.strip_prefix("data:")
        && let Some((_media_type, data)) = content.split_once(',')
    {
        return Ok(BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('='))?);
    }
    let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
    Ok(resolver.read_dependency(&name, kind)?)
}
