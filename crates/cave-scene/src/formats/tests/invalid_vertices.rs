//! An invalid vertex removes only the faces that use it.

use cave_test_support::assertions::assert_contains_all;
use glam::dvec3;
use serde_json::json;

use super::fixtures::{TRIANGLE, TextFbx, create_gltf, encode_stl, load_gltf};
use super::{check_rejected, load_content};
use crate::{Model, Topology};

const INVALID_WORDS: [&str; 7] =
    ["nan", "-inf", "-nan(ind)", "1.#QNAN", "-1.#IND00", "1.#INF", "3e38"];
const INVALID_VALUES: [f32; 3] = [f32::NAN, f32::INFINITY, f32::MAX];

/// Checks that only [`TRIANGLE`] remains, in any unit.
#[track_caller]
fn check_one_triangle_remains(model: &Model) {
    assert_eq!(model.count_primitives(Topology::Triangles), 1);
    assert_eq!(model.meshes[0].bounds.size(), dvec3(1.0, 1.0, 0.0));
    assert_contains_all(&model.warnings.concat(), &["skipped", "not finite"]);
}

#[test]
fn obj_keeps_its_valid_faces() {
    for word in INVALID_WORDS {
        let text = format!(
            "v {word} {word} 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\ng a\nf 2 3 4 1\ng b\nf 2 3 4\nf 1 2 3"
        );
        let model = load_content("a.obj", text);
        check_one_triangle_remains(&model);
        assert_eq!(Vec::from_iter(model.parts.named_parts().map(|(_, name)| name)), ["b"]);
    }
}

#[test]
fn ply_keeps_its_valid_faces() {
    for word in INVALID_WORDS {
        let text = format!(
            "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n\
             property float z\nelement face 2\nproperty list uchar int vertex_indices\n\
             end_header\n{word} 0 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n3 1 2 3\n"
        );
        check_one_triangle_remains(&load_content("a.ply", text));
    }
}

#[test]
fn stl_keeps_its_valid_faces() {
    for word in INVALID_WORDS {
        let facet =
            |x: &str| format!("facet\nvertex {x} 0 0\nvertex 1 0 0\nvertex 0 1 0\nendfacet\n");
        let text = format!("solid\n{}{}endsolid\n", facet(word), facet("0"));
        check_one_triangle_remains(&load_content("a.stl", text));
    }
    for value in INVALID_VALUES {
        let bytes = encode_stl(b"", &[([[value; 3], [5.0; 3], [6.0; 3]], 0), (TRIANGLE, 0)]);
        check_one_triangle_remains(&load_content("a.stl", bytes));
    }
}

#[test]
fn gltf_keeps_its_valid_faces() {
    for value in INVALID_VALUES {
        let positions = [[[5.0, value, 5.0], [5.0; 3], [6.0; 3]], TRIANGLE].concat();
        check_one_triangle_remains(&load_gltf(create_gltf(&positions, json!({}))));
    }
}

#[test]
fn fbx_keeps_its_valid_faces() {
    for word in ["nan", "-1.#IND", "1e300"] {
        let coordinates = &format!("0,{word},0,0,0,0,1,0,0,0,1,0");
        let fbx = TextFbx { coordinates, polygon_indices: "0,1,-3,1,2,-4", ..TextFbx::TRIANGLE };
        check_one_triangle_remains(&fbx.load(None));
    }
}

#[test]
fn model_without_valid_faces_is_rejected_with_the_cause() {
    check_rejected("a.obj", "v nan 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", &["not finite"]);
}
