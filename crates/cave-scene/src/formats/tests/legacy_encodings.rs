//! OBJ and MTL files whose names are not in UTF-8.

use cave_test_support::directory::TestDirectory;
use encoding_rs::{Encoding, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::write_and_load;
use crate::Model;

/// Loads two groups, each with a material of its own name. The first is red, and the second blue.
fn load_groups(encoding: &'static Encoding, [first, second]: [&str; 2]) -> Model {
    let directory = TestDirectory::empty();
    let library = format!("newmtl {first}\nKd 1 0 0\nnewmtl {second}\nKd 0 0 1\n");
    directory.write("a.mtl", encoding.encode(&library).0);
    let text = format!(
        "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n\
         g {first}\nusemtl {first}\nf 1 2 3\ng {second}\nusemtl {second}\nf 1 2 3\n"
    );
    write_and_load(&directory, "a.obj", encoding.encode(&text).0).unwrap()
}

fn list_part_names(model: &Model) -> Vec<&str> {
    model.parts.named_parts().map(|(_, name)| name).collect()
}

#[test]
fn legacy_names_are_decoded() {
    for (encoding, names) in [
        (GBK, ["建筑的墙壁", "建筑的屋顶"]),
        (SHIFT_JIS, ["テーブルの表", "テーブルの裏"]),
        (WINDOWS_1251, ["стена", "крыша"]),
        (WINDOWS_1252, ["Küche", "Köche"]),
    ] {
        assert_eq!(list_part_names(&load_groups(encoding, names)), names);
    }
}

#[test]
fn names_too_short_for_detection_stay_distinct() {
    for names in [["墙", "门"], ["墙壁", "屋顶"], ["门", "窗"]] {
        let model = load_groups(GBK, names);
        let part_names = list_part_names(&model);
        assert_ne!(part_names[0], part_names[1]);
        let reds = model.meshes.iter().map(|mesh| model.materials[mesh.material].color.x);
        assert_eq!(Vec::from_iter(reds), [1.0, 0.0]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn library_is_found_under_a_decoded_or_an_undecoded_file_name() {
    use std::os::unix::ffi::OsStrExt;
    for file_name in ["Küche.mtl".as_bytes(), b"K\xfcche.mtl"] {
        let directory = TestDirectory::empty();
        let path = directory.root().join(std::ffi::OsStr::from_bytes(file_name));
        std::fs::write(path, "newmtl a").unwrap();
        let text = [b"mtllib K\xfcche.mtl\n", super::TRIANGLE_OBJ.as_bytes()].concat();
        assert_eq!(write_and_load(&directory, "a.obj", text).unwrap().warnings, [""; 0]);
    }
}
