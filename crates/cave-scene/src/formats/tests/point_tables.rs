//! Point clouds in text files.

use super::{check_rejected, list_point_colors, load_content};
use crate::PackedColor;

/// Checks that `content` has the two points that every case of these tests encodes.
#[track_caller]
fn check_two_points(file_name: &str, content: impl AsRef<[u8]>) {
    let model = load_content(file_name, &content);
    let actual: Vec<_> =
        model.meshes[0].points.iter().map(|point| (point.position, point.color)).collect();
    let expected = [
        ([1.5, 2.0, 3.0], PackedColor::from_srgb([255, 0, 0])),
        ([4.0, 5.0, 6.5], PackedColor::from_srgb([0, 0, 9])),
    ];
    assert_eq!(actual, expected, "{}", String::from_utf8_lossy(content.as_ref()));
}

#[test]
fn delimiter_and_decimal_mark_are_detected() {
    check_two_points("a.XYZ", "1.5 2 3 255 0 0\n4 5 6.5 0 0 9");
    check_two_points("a.XYZ", "1.500, 2.000, 3.000, 255, 0, 0\n4, 5, 6.5, 0, 0, 9\n");
    check_two_points(
        "a.XYZ",
        "Site survey 2\r\nX;Y;Z;Red;Green;Blue\r\n1,5;2;3;255;0;0\r\n\r\n4;5;6,5;0;0;9\r\n",
    );
}

#[test]
fn intensity_may_precede_or_follow_the_color() {
    for max_intensity in [255, 4000] {
        let colors = Vec::from_iter((0..200_u8).map(|level| [level, 200 - level, level / 2]));
        for is_leading in [true, false] {
            let rows = colors.iter().enumerate().map(|(index, [red, green, blue])| {
                let intensity = index * 7919 % 101 * max_intensity / 100;
                if is_leading {
                    format!("{index}.5 0 1 {intensity} {red} {green} {blue}\n")
                } else {
                    format!("{index}.5 0 1 {red} {green} {blue} {intensity}\n")
                }
            });
            let model = load_content("a.xyz", String::from_iter(rows));
            let expected = Vec::from_iter(colors.iter().copied().map(PackedColor::from_srgb));
            assert_eq!(list_point_colors(&model), expected);
            assert_eq!(model.warnings, [""; 0]);
        }
    }
}

#[test]
fn ambiguous_columns_are_named_in_a_warning() {
    for (content, expected) in [
        ("0.5 0 0 1.0 0.0 0.0\n1.5 0 0 0.0 1.0 0.0", "`x y z nx ny nz`"),
        ("0.5 0 0 9 8 7 6\n1.5 0 0 1 2 3 4", "`x y z intensity r g b`"),
    ] {
        let warnings = load_content("a.xyz", content).warnings;
        assert!(warnings[0].contains(expected), "{warnings:?}");
    }
}

#[test]
fn header_selects_the_columns() {
    check_two_points("a.xyz", "//R,G,B,X,Y,Z\n255,0,0,1.5,2,3\n0,0,9,4,5,6.5\n");
    check_two_points(
        "a.xyz",
        ",Easting (m),Northing (m),Elevation,Return Number,r,g,b\n\
         0,1.5,2,3,1,255,0,0\n1,nan,nan,nan,1,0,0,0\n2,4,5,6.5,1,0,0,9\n",
    );
}

#[test]
fn comments_and_text_columns_are_ignored() {
    check_two_points(
        "a.xyz",
        "x,y,z,r,g,b,Remarks\n1.5,2,3,255,0,0,checked\n#9 9 9 0 0 0\n4,5,6.5,0,0,9,\n",
    );
}

#[test]
fn point_count_and_intensity_column_are_skipped() {
    check_two_points("a.xyz", "2\n1.5\t2\t3\t-900\t255\t0\t0\n4\t5\t6.5\t12\t0\t0\t9\n");
}

#[test]
fn utf16_is_decoded() {
    let text = "\u{feff}1.5 2 3 255 0 0\r\n4 5 6.5 0 0 9\r\n";
    check_two_points("a.pts", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
}

#[test]
fn obj_without_faces_is_a_point_cloud() {
    check_two_points("a.obj", "vn 0 0 1\nv 1.5 2 3 1 0 0\nv 4 5 6.5 0 0 0.035\n");
}

#[test]
fn commas_are_delimiters_if_a_row_has_no_others() {
    let model = load_content("a.xyz", "100,200,312.5");
    assert_eq!(model.compute_bounds().min.to_array(), [100.0, 200.0, 312.5]);
}

#[test]
fn invalid_row_is_rejected_with_its_line_number() {
    check_rejected("a.xyz", "1 2 3\n4 5 6\n7 eight 9", &["line 3"]);
    check_rejected("a.xyz", "1.5 2 3\n1,200.5 5 6", &["line 2"]);
    check_rejected("a.xyz", "n/a 2 3\n4 5 6", &["line 1"]);
    check_rejected("a.xyz", "x,y,z\n#DIV/0!,2,3\n4,5,6", &["line 2"]);
}

#[test]
fn thousands_separator_is_rejected() {
    check_rejected("a.xyz", "0.5,\"1,000.0\",3\n", &["thousands"]);
    check_rejected("a.xyz", "0,5;-12.000.000,5;3\n", &["thousands"]);
}

#[test]
fn scan_that_starts_with_black_points_keeps_its_colors() {
    let text = "1 2 3 -7 0 0 0\n".repeat(1000) + &"4 5 6 -7 90 60 30\n".repeat(1000);
    let model = load_content("a.pts", text);
    assert_eq!(model.meshes[0].points[1999].color, PackedColor::from_srgb([90, 60, 30]));
}

#[test]
fn fewer_points_than_declared_cause_a_warning() {
    let warnings = load_content("a.pts", "9\n1 2 3\n").warnings;
    assert!(warnings.concat().contains("truncated"), "{warnings:?}");
}

#[track_caller]
fn check_positions(content: &str, expected: &[[f32; 3]]) {
    let model = load_content("a.xyz", content);
    let actual = Vec::from_iter(model.meshes[0].points.iter().map(|point| point.position));
    assert_eq!(actual, expected, "{content}");
}

#[test]
fn rows_may_start_with_a_name() {
    for content in [
        "P1 1.5 2 3 255 0 0\nP2 4 5 6.5 0 0 9",
        "  P1 1,5 2 3 255 0 0\n  1A 4 5 6,5 0 0 9",
        "Tree 1,1.5,2,3,255,0,0,oak\nBrücke,4,5,6.5,0,0,9\n",
        "\"Tree, 1\",1.5,2,3,255,0,0\r\n\"B\",4,5,6.5,0,0,9\r\n",
        "Name;R;G;B;X;Y;Z\nNorth corner;255;0;0;1,5;2;3\nB;0;0;9;4;5;6,5\n",
        "101\t1.5\t2\t3\t255\t0\t0\nCP 2\t4\t5\t6.5\t0\t0\t9\n",
    ] {
        check_two_points("a.xyz", content);
    }
    check_positions("2\nWater\nO 0 0 1\nH 0 1 0\n", &[[0.0, 0.0, 1.0], [0.0, 1.0, 0.0]]);
    check_rejected("a.xyz", "P1 1 2 3\nP2 4 five 6\nP3 7 8 9", &["line 2", "P2"]);
}

#[test]
fn rows_may_start_with_a_point_number() {
    let expected = [[1.5, 2.5, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]];
    check_positions("1,1.5,2.5,3\n2,4,5,6\n5,7,8,9\n", &expected);
    check_positions("Point 1 1.5 2.5 3\nPoint 2 4 5 6\nPoint 3 7 8 9\n", &expected);
    // A grid with intensities also has increasing integers in its first column.
    let expected = [[1.0, 0.0, 0.5], [2.0, 0.0, 0.5], [3.0, 0.0, 0.5]];
    check_positions("1 0 0.5 7\n2 0 0.5 8\n3 0 0.5 9\n", &expected);
}

#[test]
fn unicode_minus_is_a_sign() {
    let expected = [[-1.5, 2.0, -0.25], [4.0, -5.0, 6.0]];
    check_positions("\u{2212}1.5 2 \u{2013}25e\u{2212}2\n4 \u{2212}5 6\n", &expected);
    check_positions("\u{2212}1,5;2;\u{2212}0,25\n4;\u{2212}5;6\n", &expected);
    check_positions("\u{2212}1.5,2,\u{2212}0.25\n4,\u{2212}5,6\n", &expected);
}

#[test]
fn non_finite_points_do_not_affect_the_others() {
    let model = load_content("a.xyz", "1 2 nan\ninf 2 3\n3.4e38 0 0\n5000000.001 2 3\n");
    let position = model.compute_bounds().min;
    assert!(position.abs_diff_eq([5_000_000.001, 2.0, 3.0].into(), 1e-4), "{position}");
    assert_eq!(model.warnings, ["3 points are NaN or infinite, and are skipped"]);
}

#[test]
fn table_without_colors_is_shaded_by_intensity() {
    for content in [
        "3\n0 0 0 500\n1 0 0 -2000\n0 1 0 -1500\n",
        "0 0 0 0.6 0 0 0\n1 0 0 0.1 0 0 0\n0 1 0 0.2 0 0 0\n",
        "0 0 0 0 0 1 6\n1 0 0 0 1 0 1\n0 1 0 1 0 0 2\n",
        "x y z time intensity\n0 0 0 1 6\n1 0 0 2 1\n0 1 0 3 2\n",
    ] {
        let expected = [255, 40, 83].map(|level| PackedColor::from_srgb([level; 3]));
        assert_eq!(list_point_colors(&load_content("a.pts", content)), expected, "{content}");
    }
}
