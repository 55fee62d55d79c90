//! Faces and materials in OBJ and PLY files.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use image::RgbImage;

use super::fixtures::{create_image, get_base_color_image, get_first_material, load_mtl};
use super::{check_rejected, load_content, write_and_load};
use crate::{Model, TextureSlot, WrapMode};

fn format_ply_header(vertex_count: usize, face_count: usize) -> String {
    format!(
        "ply\nformat ascii 1.0\nelement vertex {vertex_count}\n\
         property float x\nproperty float y\nproperty float z\nelement face {face_count}\n"
    )
}

#[test]
fn ply_faces_select_their_texture_by_number() {
    let directory = TestDirectory::empty();
    RgbImage::new(1, 1).save(directory.path("1.png")).unwrap();
    RgbImage::new(2, 2).save(directory.path("2.png")).unwrap();
    let text = format_ply_header(3, 2)
        + "property list uchar int vertex_indices\n\
           property list uchar float texcoord\nproperty int texnumber\n\
           comment TextureFile 1.png\ncomment TextureFile 2.png\nend_header\n\
           0 0 0\n1 0 0\n0 1 0\n3 0 1 2 6 0 0 1 0 0 1 0\n3 2 1 0 6 0 0 1 0 0 1 1\n";
    let model = write_and_load(&directory, "a.ply", text).unwrap();
    let image_widths: Vec<_> =
        model.meshes.iter().map(|mesh| get_base_color_image(&model, mesh).width()).collect();
    assert_eq!(image_widths, [1, 2]);
}

#[test]
fn ply_strips_alternate_their_winding_and_restart() {
    let text = format_ply_header(4, 1).replace("face", "tristrips")
        + "property list int int vertex_indices\nend_header\n\
           0 0 0\n1 0 0\n0 1 0\n1 1 0\n8 0 1 2 3 -1 3 2 1\n";
    assert_eq!(load_content("a.ply", text).meshes[0].indices, [0, 1, 2, 2, 1, 3, 3, 2, 1]);
}

#[test]
fn concave_face_is_triangulated_within_its_outline() {
    let corners = ["2 1 0", "1 1 0", "1 2 0", "0 2 0", "0 0 0", "2 0 0"];
    let ply_text = format!(
        "{}property list uchar int vertex_index\nend_header\n{}\n6 0 1 2 3 4 5\n",
        format_ply_header(6, 1),
        corners.join("\n")
    );
    let obj_text = format!("v {}\nf 1 2 3 4 5 6", corners.join("\nv "));
    for (file_name, text) in [("a.ply", ply_text), ("a.obj", obj_text)] {
        let model = load_content(file_name, text);
        let area: f64 = model.meshes[0]
            .triangles()
            .map(|[first, second, third]| (second - first).cross(third - first).length() / 2.0)
            .sum();
        assert_eq!(area, 3.0, "{file_name}");
    }
}

#[test]
fn mtl_map_options_transform_and_clamp_the_texture() {
    let statements = "map_Kd -o 0.25 0.5 -s 2 -clamp on 0.png";
    let model = load_mtl(statements, &[create_image(&[[255; 4]])]);
    assert_eq!(model.meshes[0].vertices[0].uv[0], [0.25, 0.5]);
    let texture = get_first_material(&model).texture(TextureSlot::BaseColor).unwrap();
    assert_eq!(texture.sampler.wrap_u, WrapMode::Clamp);
}

/// Applies `rewrite` to the text of an OBJ file and its MTL file, and loads the result.
fn load_rewritten_obj(rewrite: impl Fn(&str) -> String) -> Model {
    let obj_text = "mtllib a.mtl\nv 0.5 1.25 -2\nv 1.5 1 -2\nv 0 2 -2\nvt 0.5 0.25\n\
        usemtl red\nf 1/1 2/1 3/1\n";
    let directory = TestDirectory::empty();
    directory.write("a.mtl", rewrite("newmtl red\nKd 0.75 0.25 0\nTr 0.5\n"));
    write_and_load(&directory, "a.obj", rewrite(obj_text)).unwrap()
}

#[track_caller]
fn check_equivalent_obj(rewrite: impl Fn(&str) -> String) {
    let describe = |model: Model| format!("{:?}", (model.meshes, model.materials, model.warnings));
    assert_eq!(describe(load_rewritten_obj(rewrite)), describe(load_rewritten_obj(str::to_owned)));
}

#[test]
fn obj_and_mtl_dialects_load_the_same_model() {
    check_equivalent_obj(|text| format!("\u{feff}My model\r\n\r\n{}", text.replace('\n', "\r\n")));
    check_equivalent_obj(|text| text.replace(' ', "\t"));
    check_equivalent_obj(str::to_uppercase);
    check_equivalent_obj(str::to_lowercase);
    check_equivalent_obj(|text| text.replace('.', ",").replace(",mtl", ".mtl"));
    check_equivalent_obj(|text| text.replace("5 ", "5;"));
    check_equivalent_obj(|text| text.replace("1/1 ", "1/1 \\\n"));
    check_equivalent_obj(|text| text.replace("1/1 2/1 3/1", "-3/-1 -2/-1 -1/-1"));
}

#[test]
fn undefined_obj_material_is_named_in_a_warning() {
    let model = load_rewritten_obj(|text| text.replace("usemtl red", "usemtl blue"));
    assert_contains_all(&model.warnings.concat(), &["blue"]);
}

#[test]
fn obj_with_thousands_separator_is_rejected() {
    check_rejected("a.obj", "v 1,000.5 2 3", &["line 1", "thousands"]);
}
