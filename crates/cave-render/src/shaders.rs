//! The WGSL sources, embedded in the binary. WGSL has no imports, so each shader is a concatenation
//! of files from `shaders/`.

use std::borrow::Cow;
use std::num::NonZeroU32;

/// The entry points' parameter for multiview. Without it they read a constant of the same name.
const EYE_PARAMETER: &str = "@builtin(view_index) eye_index: u32,";

/// A complete WGSL module.
pub(crate) struct Shader {
    label: &'static str,
    source: &'static str,
}

/// Two variants of a shader that reads a depth buffer, whose WGSL type depends on MSAA.
pub(crate) struct DepthShader {
    single_sampled: Shader,
    multisampled: Shader,
}

/// Concatenates the listed files and the file `$name`, which also labels the shader.
macro_rules! shader {
    ($name:literal, [$($dependency:literal),*]) => {
        Shader {
            label: $name,
            source: concat!(
                $(include_str!(concat!("../../../shaders/", $dependency, ".wgsl")),)*
                include_str!(concat!("../../../shaders/", $name, ".wgsl")),
            ),
        }
    };
}

pub(crate) const APP_INSTANCES: Shader = shader!("app_instances", ["lib/types", "lib/quaternion"]);
pub(crate) const LABELS: Shader = shader!("labels", ["lib/types"]);
pub(crate) const MESH: Shader = shader!(
    "mesh",
    [
        "lib/types",
        "lib/instance",
        "lib/material",
        "lib/quaternion",
        "lib/splat",
        "lib/sky",
        "lib/shadow",
        "lib/lighting",
        "lib/tone_mapping",
        "lib/shading",
        "lib/vertex_lighting"
    ]
);
pub(crate) const OUTPUT: Shader = shader!("output", ["lib/types", "test_patterns"]);
pub(crate) const POINTS: Shader =
    shader!("points", ["lib/types", "lib/instance", "lib/material", "lib/point_cloud"]);
/// It needs 64-bit atomics.
pub(crate) const POINT_RASTER: Shader =
    shader!("point_raster", ["lib/types", "lib/instance", "lib/material", "lib/point_cloud"]);
pub(crate) const POINT_RESOLVE: Shader =
    shader!("point_resolve", ["lib/types", "lib/fullscreen_triangle"]);
pub(crate) const SKY: Shader =
    shader!("sky", ["lib/types", "lib/sky", "lib/tone_mapping", "lib/fullscreen_triangle"]);
pub(crate) const TEXTURED_QUAD: Shader = shader!("textured_quad", ["lib/types"]);
pub(crate) const WAND_RAY: Shader = shader!("wand_ray", ["lib/types"]);

pub(crate) const DEPTH_PYRAMID: DepthShader = DepthShader {
    single_sampled: shader!("depth_pyramid", ["lib/types", "lib/fullscreen_triangle", "lib/depth"]),
    multisampled: shader!(
        "depth_pyramid",
        ["lib/types", "lib/fullscreen_triangle", "lib/multisampled_depth"]
    ),
};
pub(crate) const GPU_CULLING: DepthShader = DepthShader {
    single_sampled: shader!(
        "gpu_culling",
        ["lib/types", "lib/depth", "lib/occlusion", "lib/compaction"]
    ),
    multisampled: shader!(
        "gpu_culling",
        ["lib/types", "lib/multisampled_depth", "lib/occlusion", "lib/compaction"]
    ),
};

impl Shader {
    /// Creates the module without multiview.
    pub fn create_module(&self, device: &wgpu::Device) -> wgpu::ShaderModule {
        self.create_view_module(device, None)
    }

    /// Creates the module for pipelines with `multiview_mask`.
    pub fn create_view_module(
        &self,
        device: &wgpu::Device,
        multiview_mask: Option<NonZeroU32>,
    ) -> wgpu::ShaderModule {
        let source = self.select_source(multiview_mask.is_some());
        device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some(self.label),
            source: wgpu::ShaderSource::Wgsl(source),
        })
    }

    fn select_source(&self, uses_multiview: bool) -> Cow<'static, str> {
        if uses_multiview {
            self.source.into()
        } else {
            self.source.replace(EYE_PARAMETER, "").into()
        }
    }

    /// Parses the source without a GPU, and panics with the diagnostic on a syntax error.
    #[cfg(test)]
    pub fn parse_module(&self) -> wgpu::naga::Module {
        let source = self.select_source(false);
        wgpu::naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{}: {}", self.label, error.emit_to_string(&source)))
    }
}

impl DepthShader {
    /// Returns the variant for a depth buffer with `sample_count` samples per pixel.
    pub fn select_variant(&self, sample_count: u32) -> &Shader {
        if sample_count > 1 { &self.multisampled } else { &self.single_sampled }
    }
}

#[cfg(test)]
mod tests {
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::*;

    #[test]
    fn every_shader_is_valid_without_optional_capabilities() {
        let shaders = [
            APP_INSTANCES,
            LABELS,
            MESH,
            OUTPUT,
            POINTS,
            POINT_RESOLVE,
            SKY,
            TEXTURED_QUAD,
            WAND_RAY,
            DEPTH_PYRAMID.single_sampled,
            DEPTH_PYRAMID.multisampled,
            GPU_CULLING.single_sampled,
            GPU_CULLING.multisampled,
        ];
        for shader in shaders {
            let mut validator = Validator::new(ValidationFlags::all(), Capabilities::empty());
            if let Err(error) = validator.validate(&shader.parse_module()) {
                panic!("{}: {}", shader.label, error.emit_to_string(&shader.select_source(false)));
            }
        }
    }
}
