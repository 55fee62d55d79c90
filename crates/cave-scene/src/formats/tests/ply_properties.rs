//! The colours, opacities and other properties of PLY files.

use super::{check_rejected, list_point_colors, load_content};
use crate::{AlphaMode, Model, PackedColor};

const RGBA_PROPERTIES: &str = "uchar red, uchar green, uchar blue, uchar alpha";

/// Loads vertices with a position and `properties`. If `faces` is not empty, the file is a mesh.
fn load_ply(properties: &str, vertices: &[&str], faces: &[&str]) -> Model {
    let properties = format!("double x, double y, double z, {properties}");
    let text = format!(
        "ply\nformat ascii 1.0\nelement vertex {}\nproperty {}\n\
         element face {}\nproperty list uchar int vertex_indices\nend_header\n{}\n",
        vertices.len(),
        properties.replace(", ", "\nproperty "),
        faces.len(),
        [vertices, faces].concat().join("\n"),
    );
    load_content("a.ply", text)
}

#[test]
fn splats_show_their_base_color_unless_nearly_transparent() {
    let model = load_ply(
        "float f_dc_0, float f_dc_1, float f_dc_2, float f_rest_0, float f_rest_1, \
         float f_rest_2, float opacity",
        &["0 0 0 1.42 -1.41 0 0 0 0 4", "1 0 0 0 0 0 0 0 0 -3", "2 0 0 9 -9 1.063 0 0 0 -1"],
        &[],
    );
    let expected = [[230, 26, 128], [255, 0, 204]].map(PackedColor::from_srgb);
    assert_eq!(list_point_colors(&model), expected);
    assert_eq!(model.materials[0].alpha_mode, AlphaMode::Opaque);
    assert_eq!(
        model.warnings,
        ["these `vertex` properties are not shown: `f_rest_0` to `f_rest_2`"]
    );
}

#[test]
fn compressed_splats_are_unpacked_within_their_chunk() {
    let bounds = "min_x min_y min_z max_x max_y max_z min_r min_g min_b max_r max_g max_b";
    let format_file = |splat_count: usize, rows: &str| {
        format!(
            "ply\nformat ascii 1.0\nelement chunk 1\nproperty float {}\nelement vertex {splat_count}\n\
             property uint packed_position\nproperty uint packed_color\nend_header\n\
             1 2 3 2048 1025 2050 0 0.2 0 1 1 0.4\n{rows}",
            bounds.replace(' ', "\nproperty float ")
        )
    };
    let rows = format!("{} {}\n0 {}\n", 5 << 21 | 6 << 11 | 7, 0x8000_ffc0_u32, 0xffff_ff10_u32);
    let model = load_content("a.ply", format_file(2, &rows));
    assert_eq!(list_point_colors(&model), [PackedColor::from_srgb([128, 51, 102])]);
    assert_eq!(model.meshes[0].points[0].position, [6.0, 8.0, 10.0]);
    check_rejected("a.ply", &format_file(257, &"0 0\n".repeat(257)), &["257", "`chunk`"]);
}

#[test]
fn intensity_shades_points_and_meshes() {
    let vertices = ["0 0 0 0.6", "1 0 0 0.1", "0 1 0 0.2"];
    let expected = [255, 40, 83].map(|level| PackedColor::from_srgb([level; 3]));
    let cloud = load_ply("float scalar_Intensity", &vertices, &[]);
    assert_eq!(list_point_colors(&cloud), expected);
    assert_eq!(cloud.warnings, [""; 0]);
    let mesh = load_ply("float intensity", &vertices, &["3 0 1 2"]);
    assert_eq!(Vec::from_iter(mesh.meshes[0].vertices.iter().map(|vertex| vertex.color)), expected);
}

#[test]
fn unused_properties_and_elements_are_listed() {
    let text = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n\
        property float z\nproperty float stress\nproperty float quality\n\
        element face 1\nproperty list uchar int vertex_indices\nproperty int label\n\
        element camera 1\nproperty float focal\nend_header\n\
        0 0 0 1 1\n1 0 0 2 1\n0 1 0 3 1\n3 0 1 2 7\n35\n";
    let expected = [
        "these `vertex` properties are not shown: `stress`, `quality`",
        "the element `camera` is not shown",
        "these `face` properties are not shown: `label`",
    ];
    assert_eq!(load_content("a.ply", text).warnings, expected);
}

#[test]
fn only_faces_with_a_translucent_vertex_are_blended() {
    let vertices = ["0 0 0 9 9 9 255", "1 0 0 9 9 9 255", "0 1 0 9 9 9 255", "1 1 0 9 9 9 77"];
    let model = load_ply(RGBA_PROPERTIES, &vertices, &["3 0 1 2", "3 1 3 2"]);
    let actual = Vec::from_iter(model.meshes.iter().map(|mesh| {
        let alphas = Vec::from_iter(mesh.vertices.iter().map(|vertex| vertex.color.0[3]));
        (model.materials[mesh.material].alpha_mode, alphas)
    }));
    assert_eq!(actual, [(AlphaMode::Opaque, vec![255; 3]), (AlphaMode::Blend, vec![255, 255, 77])]);
}

#[test]
fn points_keep_their_alpha_unless_transparent() {
    let properties = "uchar red, uchar green, uchar blue, float alpha";
    let model = load_ply(properties, &["0 0 0 0 0 0 0.5", "1 0 0 0 0 0 0", "2 0 0 0 0 0 1"], &[]);
    assert_eq!(list_point_colors(&model), [[0, 0, 0, 128], [0, 0, 0, 255]].map(PackedColor));
    assert_eq!(model.materials[0].alpha_mode, AlphaMode::Blend);
}

#[test]
fn alpha_of_zero_everywhere_is_opaque() {
    let vertices = ["0 0 0 0 0 0 0", "1 0 0 0 0 0 0", "0 1 0 0 0 0 0"];
    let cloud = load_ply(RGBA_PROPERTIES, &vertices, &[]);
    assert_eq!(list_point_colors(&cloud), [PackedColor([0, 0, 0, 255]); 3]);
    let mesh = load_ply(RGBA_PROPERTIES, &vertices, &["3 0 1 2"]);
    assert_eq!(mesh.materials[mesh.meshes[0].material].alpha_mode, AlphaMode::Opaque);
}

#[test]
fn invalid_points_do_not_affect_the_others() {
    let vertices = ["3.4e38 0 0 0", "1 nan 1 0", "1 1 inf 0", "5000000.001 0 \u{2212}2 0"];
    let model = load_ply("float unused", &vertices, &[]);
    let position = model.compute_bounds().min;
    assert!(position.abs_diff_eq([5_000_000.001, 0.0, -2.0].into(), 1e-4), "{position}");
    assert_eq!(model.warnings[0], "3 points are NaN or infinite, and are skipped");
}

#[test]
fn alpha_that_meshlab_does_not_display_is_ignored() {
    let text = format!(
        "ply\nformat ascii 1.0\ncomment VCGLIB generated\nelement vertex 2\nproperty {}\n\
         end_header\n0 0 0 255 0 0 0\n1 0 0 0 255 0 255\n",
        format!("float x, float y, float z, {RGBA_PROPERTIES}").replace(", ", "\nproperty "),
    );
    let colors = list_point_colors(&load_content("a.ply", text));
    assert_eq!(colors, [[255, 0, 0, 255], [0, 255, 0, 255]].map(PackedColor));
}
