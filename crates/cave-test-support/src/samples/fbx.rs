//! Writes a triangle mesh as a minimal FBX 7.4 file, in metres.

use std::io::Read;

use flate2::Compression;
use flate2::read::ZlibEncoder;
use glam::DVec3;

const VERSION: usize = 7400;
const BINARY_SIGNATURE: &[u8] = b"Kaydara FBX Binary  \0\x1a\0";
/// An empty record, which ends a list of records.
const NULL_RECORD: [u8; 13] = [0; 13];
const CENTIMETRES_PER_UNIT: f64 = 100.0;
const ROOT_ID: i64 = 0;
const GEOMETRY_ID: i64 = 1;
const MODEL_ID: i64 = 2;

/// Returns `PolygonVertexIndex`, in which the last index of each polygon has its bits inverted.
fn list_polygon_indices(triangles: &[[u32; 3]]) -> Vec<i32> {
    let indices = triangles.iter().flat_map(|&[first, second, third]| [first, second, !third]);
    indices.map(u32::cast_signed).collect()
}

pub(super) fn encode_ascii(points: &[DVec3], triangles: &[[u32; 3]]) -> String {
    let coordinates = points.iter().flat_map(DVec3::to_array);
    let coordinates: Vec<_> = coordinates.map(|coordinate| format!("{coordinate:.6}")).collect();
    let indices: Vec<_> = list_polygon_indices(triangles).iter().map(i32::to_string).collect();
    format!(
        "; FBX 7.4.0 project file\nFBXHeaderExtension:  {{\nFBXVersion: {VERSION}\n}}\n\
         GlobalSettings:  {{\nProperties70:  {{\n\
         P: \"UnitScaleFactor\", \"double\", \"Number\", \"\",{CENTIMETRES_PER_UNIT}\n}}\n}}\n\
         Objects:  {{\nGeometry: {GEOMETRY_ID}, \"Geometry::\", \"Mesh\" {{\n\
         Vertices: *{} {{\na: {}\n}}\nPolygonVertexIndex: *{} {{\na: {}\n}}\n}}\n\
         Model: {MODEL_ID}, \"Model::terrain\", \"Mesh\" {{\nVersion: 232\n}}\n}}\n\
         Connections:  {{\nC: \"OO\",{MODEL_ID},{ROOT_ID}\nC: \"OO\",{GEOMETRY_ID},{MODEL_ID}\n}}\n",
        coordinates.len(),
        coordinates.join(","),
        indices.len(),
        indices.join(","),
    )
}

pub(super) fn encode_binary(points: &[DVec3], triangles: &[[u32; 3]]) -> Vec<u8> {
    let version = Record::new("FBXVersion", [encode_property(b'I', &encode_u32(VERSION))]);
    let mut unit = Record::new("P", ["UnitScaleFactor", "double", "Number", ""].map(encode_string));
    unit.properties.push(encode_property(b'D', &CENTIMETRES_PER_UNIT.to_le_bytes()));

    let coordinates: &[f64] = bytemuck::cast_slice(points);
    let indices = list_polygon_indices(triangles);
    let geometry_properties =
        [encode_id(GEOMETRY_ID), encode_string("\0\u{1}Geometry"), encode_string("Mesh")];
    let geometry = Record {
        children: vec![
            Record::new("Vertices", [encode_array(b'd', coordinates)]),
            Record::new("PolygonVertexIndex", [encode_array(b'i', &indices)]),
        ],
        ..Record::new("Geometry", geometry_properties)
    };
    let model = Record::new(
        "Model",
        [encode_id(MODEL_ID), encode_string("terrain\0\u{1}Model"), encode_string("Mesh")],
    );
    let connections = [(MODEL_ID, ROOT_ID), (GEOMETRY_ID, MODEL_ID)].map(|(child, parent)| {
        Record::new("C", [encode_string("OO"), encode_id(child), encode_id(parent)])
    });

    let mut bytes = [BINARY_SIGNATURE, &encode_u32(VERSION)].concat();
    for record in [
        Record::with_children("FBXHeaderExtension", [version]),
        Record::with_children("GlobalSettings", [Record::with_children("Properties70", [unit])]),
        Record::with_children("Objects", [geometry, model]),
        Record::with_children("Connections", connections),
    ] {
        record.append_to(&mut bytes);
    }
    bytes.extend(NULL_RECORD);
    bytes
}

/// A node of a binary FBX file.
struct Record {
    name: &'static str,
    /// Each is encoded already.
    properties: Vec<Vec<u8>>,
    children: Vec<Record>,
}

impl Record {
    fn new(name: &'static str, properties: impl Into<Vec<Vec<u8>>>) -> Self {
        Self { name, properties: properties.into(), children: Vec::new() }
    }

    fn with_children(name: &'static str, children: impl Into<Vec<Record>>) -> Self {
        Self { name, properties: Vec::new(), children: children.into() }
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        // A record starts with the file offset of its end, which is filled in last.
        let start = bytes.len();
        bytes.extend(encode_u32(0));
        let property_bytes = self.properties.concat();
        bytes.extend(encode_u32(self.properties.len()));
        bytes.extend(encode_u32(property_bytes.len()));
        bytes.push(self.name.len() as u8);
        bytes.extend(self.name.as_bytes());
        bytes.extend(property_bytes);
        for child in &self.children {
            child.append_to(bytes);
        }
        bytes.extend(NULL_RECORD);
        let end_offset = encode_u32(bytes.len());
        bytes[start..start + end_offset.len()].copy_from_slice(&end_offset);
    }
}

fn encode_property(type_code: u8, payload: &[u8]) -> Vec<u8> {
    [&[type_code], payload].concat()
}

fn encode_string(text: &str) -> Vec<u8> {
    encode_property(b'S', &[&encode_u32(text.len()), text.as_bytes()].concat())
}

fn encode_id(id: i64) -> Vec<u8> {
    encode_property(b'L', &id.to_le_bytes())
}

fn encode_array<T: bytemuck::Pod>(type_code: u8, elements: &[T]) -> Vec<u8> {
    const DEFLATE_ENCODING: usize = 1;
    let bytes: &[u8] = bytemuck::cast_slice(elements);
    let mut compressed = Vec::new();
    ZlibEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed).unwrap();
    let header = [elements.len(), DEFLATE_ENCODING, compressed.len()].map(encode_u32);
    encode_property(type_code, &[header.as_flattened(), &compressed].concat())
}

fn encode_u32(value: usize) -> [u8; 4] {
    (value as u32).to_le_bytes()
}
