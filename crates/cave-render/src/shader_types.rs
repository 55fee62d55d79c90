//! Structs and constants shared with WGSL. `shaders/lib/types.wgsl` declares the same ones, and
//! documents their fields.

use bytemuck::{Pod, Zeroable};
use cave_geometry::Plane;
use cave_scene::compute_max_scale;
use glam::{DAffine3, DMat4, DVec3, DVec4, Mat4, UVec2, Vec2, Vec3, Vec4};

/// Pixels along each axis that one texel of the depth pyramid's finest level covers.
pub(crate) const DEPTH_TILE_SIZE: u32 = 4;

/// The `@workgroup_size` of compute shaders that have an invocation for each object or draw.
pub(crate) const WORKGROUP_SIZE: u32 = 256;

/// The page of geometry that is not streamed.
pub(crate) const NO_PAGE: u32 = u32::MAX;

/// The values of `OverrideUniform::visibility_mode`.
#[derive(Clone, Copy)]
pub(crate) enum VisibilityMode {
    ShowAll = 0,
    /// Objects that are flagged as hidden or moved are culled.
    ApplyFlags = 1,
    /// Objects that are not flagged as isolated are culled as well.
    Isolate = 2,
}

/// The values of `CullUniform::skip_visibility`: the objects that a culling job does not draw,
/// by the result of their last occlusion test.
#[derive(Clone, Copy, Default)]
pub(crate) enum SkipVisibility {
    PreviouslyInvisible = 0,
    PreviouslyVisible = 1,
    #[default]
    None = 2,
}

/// The values of `GpuInstance::side`: the faces of a transparent object that one draw shows.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    Both = 0,
    Front = 1,
    Back = 2,
}

/// Declares `#[repr(C)]` structs, and a test that compares their layouts with those in WGSL. Fields
/// whose names start with `padding` exist only in Rust.
macro_rules! shared_structs {
    ($(struct $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Default, Pod, Zeroable)]
            pub(crate) struct $name { $(pub $field: $type,)* }
        )*

        #[test]
        fn struct_layouts_match_wgsl() {
            let module = crate::shaders::WAND_RAY.parse_module();
            $(
                let offsets = [$((stringify!($field), std::mem::offset_of!($name, $field)),)*];
                assert_layout_matches(&module, stringify!($name), size_of::<$name>(), &offsets);
            )*
        }
    };
}

shared_structs! {
    struct ViewUniform {
        clip_from_relative: [Mat4; 2],
        shadow_from_relative: [Mat4; 3],
        ray_from_clip: [Mat4; 2],
        eye_position: Vec3,
        fog_density: f32,
        sun_direction: Vec3,
        exposure: f32,
        sun_color: Vec3,
        sky_brightness: f32,
        second_eye_offset: Vec3,
        padding_4: u32,
        shadow_texel_sizes: Vec3,
        padding_2: u32,
        head_position: Vec3,
        min_point_angle: f32,
        max_point_angle: f32,
        padding_3: [u32; 3],
        wand_ray_start: Vec3,
        wand_ray_radius: f32,
        wand_ray_vector: Vec3,
        wand_ray_tip_radius: f32,
        wand_ray_color: Vec3,
        lod_error_per_metre: f32,
        clip_plane: Vec4,
    }

    struct OverrideUniform {
        clip_plane: Vec4,
        app_origin: Vec3,
        app_instance_count: u32,
        first_app_object: u32,
        first_app_mesh: u32,
        visibility_mode: u32,
        padding: u32,
    }

    struct GpuMaterial {
        base_color: Vec4,
        emissive: Vec3,
        flags: u32,
        normal_scale: f32,
        occlusion_strength: f32,
        alpha_cutoff: f32,
        texture_layers: u32,
    }

    struct GpuLight {
        position: Vec3,
        inverse_range_squared: f32,
        reverse_direction: Vec3,
        cone_scale: f32,
        color: Vec3,
        cone_offset: f32,
        is_directional: u32,
        padding: [u32; 3],
    }

    struct GpuObject {
        transform_rows: [Vec4; 3],
        group_index: u32,
        index_in_group: u32,
        max_scale: f32,
        padding: u32,
    }

    struct GpuInstance {
        transform_rows: [Vec4; 3],
        material_index: u32,
        color_override: u32,
        side_or_first_point: u32,
        point_size: f32,
    }

    struct GpuMeshGroup {
        bounding_sphere: Vec4,
        first_lod: u32,
        end_lod: u32,
        point_size: f32,
        is_transparent: u32,
        box_center: Vec3,
        margin_pixels: f32,
        box_half_extent: Vec3,
        parent_error: f32,
        lod_sphere: Vec4,
        parent_lod_sphere: Vec4,
        material_index: u32,
        proxy_group: u32,
        compute_point_size: f32,
        padding: u32,
    }

    struct GpuLod {
        error: f32,
        draw_index: u32,
        first_bit: u32,
        first_point: u32,
        point_page: u32,
        box_margin: f32,
        group_index: u32,
    }

    struct GpuDraw {
        index_count: u32,
        first_index: u32,
        base_vertex: u32,
        first_bit: u32,
        end_bit: u32,
        batch_index: u32,
        batch_first_draw: u32,
        page: u32,
        vertices_per_page: u32,
        is_compute: u32,
    }

    struct GpuCandidateRange {
        first_object: u32,
        first_candidate: u32,
    }

    struct CullUniform {
        planes: [Vec4; 12],
        head_position: Vec3,
        frustum_count: u32,
        lod_error_floor: f32,
        lod_error_per_metre: f32,
        range_count: u32,
        candidate_count: u32,
        containment_colors: [u32; 3],
        transparent_count: u32,
        clip_from_relative: [Mat4; 2],
        viewport_size: Vec2,
        min_radius_per_distance: f32,
        min_point_angle: f32,
        skip_visibility: u32,
        draw_count: u32,
        max_compute_point_angle: f32,
        padding: u32,
    }

    struct OutputUniform {
        clip_from_room: Mat4,
        gain: Vec3,
        inverse_gamma: f32,
        wall_area: Vec4,
        viewport_origin: Vec2,
        inverse_viewport_size: Vec2,
        interleave_mask: UVec2,
        interleave_parity: u32,
        eye_offset: f32,
        pattern: u32,
        frame_number: u32,
        overlay_opacity: f32,
        aspect_ratio: f32,
        minor_grid_step: f32,
        major_grid_step: f32,
        hue: f32,
        padding: u32,
    }
}

impl GpuObject {
    pub fn set_transform(&mut self, world_from_mesh: &DAffine3) {
        let DAffine3 { matrix3, translation } = *world_from_mesh;
        self.transform_rows =
            std::array::from_fn(|row| matrix3.row(row).extend(translation[row]).as_vec4());
        self.max_scale = compute_max_scale(matrix3) as f32;
    }

    /// Returns `world_from_mesh` as the GPU has it, that is, rounded to `f32`.
    pub fn transform(&self) -> DAffine3 {
        let [x, y, z] = self.transform_rows.map(DVec4::from);
        DAffine3::from_mat4(DMat4::from_cols(x, y, z, DVec4::W).transpose())
    }
}

/// Returns the coefficients of `plane` for positions relative to `origin`, or zero for `None`.
pub(crate) fn encode_plane(plane: Option<Plane>, origin: DVec3) -> Vec4 {
    let Some(plane) = plane else {
        return Vec4::ZERO;
    };
    plane.normal.extend(plane.distance(origin).min(f32::MAX.into())).as_vec4()
}

/// Asserts that the WGSL struct `name` has `size` bytes and the given field offsets.
#[cfg(test)]
fn assert_layout_matches(
    module: &wgpu::naga::Module,
    name: &str,
    size: usize,
    field_offsets: &[(&str, usize)],
) {
    let wgsl_type = module.types.iter().find_map(|(_, wgsl_type)| {
        (wgsl_type.name.as_deref() == Some(name)).then_some(&wgsl_type.inner)
    });
    let Some(wgpu::naga::TypeInner::Struct { members, span }) = wgsl_type else {
        panic!("WGSL has no struct {name}");
    };
    let wgsl_offsets: Vec<_> = members
        .iter()
        .map(|member| (member.name.as_deref().unwrap_or_default(), member.offset as usize))
        .collect();
    let rust_offsets: Vec<_> =
        field_offsets.iter().copied().filter(|(field, _)| !field.starts_with("padding")).collect();
    assert_eq!(wgsl_offsets, rust_offsets, "field offsets of {name}");
    assert_eq!(*span as usize, size, "size of {name}");
}
