//! The array textures of a scene's materials on the GPU, and their bind groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cave_scene::{ColorSpace, PreparedImage, SamplerSettings, WrapMode};
use image::{Rgba, RgbaImage};
use wgpu::FilterMode;

use super::texture_array::{ArraySource, ArrayTexture};
use super::texture_layout::{TextureBinding, TextureSet};
use crate::bind_groups::{BindGroupLayouts, MaterialTextureBindings};
use crate::error::RenderError;
use crate::gpu::Gpu;

const MAX_ANISOTROPY: u16 = 16;

pub(crate) struct MaterialTextures {
    /// The source of each array, or nothing if the textures are not streamed.
    pub sources: Arc<[ArraySource]>,
    arrays: Vec<BoundArray>,
    /// The indices of the arrays whose views are newer than the bind groups of the batches.
    modified_arrays: BTreeSet<usize>,
    /// For slots without a texture.
    white_view: wgpu::TextureView,
    samplers: BTreeMap<SamplerSettings, wgpu::Sampler>,
}

struct BoundArray {
    texture: ArrayTexture,
    /// The first level of `view`.
    bound_level: u32,
    view: wgpu::TextureView,
}

struct SampledArray {
    view: wgpu::TextureView,
    sampler: wgpu::Sampler,
}

impl BoundArray {
    fn new(texture: ArrayTexture, bound_level: u32) -> Self {
        Self { view: texture.create_view(bound_level), texture, bound_level }
    }
}

impl MaterialTextures {
    /// Uploads all levels of `sources`, or if they are streamed only the coarsest.
    pub(super) fn upload(
        gpu: &Gpu,
        sources: Vec<ArraySource>,
        is_streamed: bool,
    ) -> Result<Self, RenderError> {
        let mut pending_bytes = 0;
        let mut arrays = Vec::new();
        let mut streamed_sources = Vec::new();
        // An image that is not streamed is freed as soon as it has been uploaded.
        for source in sources {
            gpu.check_texture_size("material texture", source.size())?;
            let first_level = if is_streamed { source.find_max_first_level() } else { 0 };
            let texture = source.upload_texture(gpu, first_level, &mut pending_bytes)?;
            arrays.push(BoundArray::new(texture, first_level));
            streamed_sources.extend(is_streamed.then_some(source));
        }
        let white = RgbaImage::from_pixel(1, 1, Rgba([255; 4]));
        let white = PreparedImage::without_compression(&white, ColorSpace::Linear);
        let white = ArraySource::new(vec![white], false).upload_texture(gpu, 0, &mut 0)?;
        Ok(Self {
            sources: streamed_sources.into(),
            arrays,
            modified_arrays: BTreeSet::new(),
            white_view: white.create_view(0),
            samplers: BTreeMap::new(),
        })
    }

    /// Returns the GPU memory of the arrays that are streamed.
    pub fn count_streamed_bytes(&self) -> u64 {
        let arrays = self.sources.iter().zip(&self.arrays);
        arrays.map(|(source, array)| source.count_bytes(array.texture.first_level)).sum()
    }

    pub fn get_texture(&self, array_index: usize) -> &ArrayTexture {
        &self.arrays[array_index].texture
    }

    pub fn replace_texture(&mut self, array_index: usize, texture: ArrayTexture) {
        let first_level = texture.first_level;
        self.arrays[array_index] = BoundArray::new(texture, first_level);
        self.modified_arrays.insert(array_index);
    }

    /// Makes `first_level` the finest level of an array that is sampled, if its texture has it.
    pub fn bind_level(&mut self, array_index: usize, first_level: u32) {
        let array = &mut self.arrays[array_index];
        let first_level = first_level.max(array.texture.first_level);
        if first_level != array.bound_level {
            *array = BoundArray::new(array.texture.clone(), first_level);
            self.modified_arrays.insert(array_index);
        }
    }

    /// Returns the indices of the arrays whose views have been replaced since the last call.
    pub(super) fn take_modified_arrays(&mut self) -> BTreeSet<usize> {
        std::mem::take(&mut self.modified_arrays)
    }

    pub(super) fn create_bind_group(
        &mut self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        texture_set: TextureSet,
    ) -> wgpu::BindGroup {
        let [base_color, emissive, metallic_roughness, normal, occlusion] =
            texture_set.map(|binding| self.resolve_binding(gpu, binding));
        let bindings = MaterialTextureBindings {
            base_color_texture: &base_color.view,
            base_color_sampler: &base_color.sampler,
            emissive_texture: &emissive.view,
            emissive_sampler: &emissive.sampler,
            metallic_roughness_texture: &metallic_roughness.view,
            metallic_roughness_sampler: &metallic_roughness.sampler,
            normal_texture: &normal.view,
            normal_sampler: &normal.sampler,
            occlusion_texture: &occlusion.view,
            occlusion_sampler: &occlusion.sampler,
        };
        gpu.create_bind_group(&layouts.material_textures, &bindings)
    }

    fn resolve_binding(&mut self, gpu: &Gpu, binding: Option<TextureBinding>) -> SampledArray {
        let view =
            binding.map_or(&self.white_view, |binding| &self.arrays[binding.array_index].view);
        // Devices limit the number of samplers, so all arrays share them.
        let settings = binding.map(|binding| binding.sampler).unwrap_or_default();
        let sampler =
            self.samplers.entry(settings).or_insert_with(|| create_sampler(gpu, settings));
        SampledArray { view: view.clone(), sampler: sampler.clone() }
    }
}

fn create_sampler(gpu: &Gpu, settings: SamplerSettings) -> wgpu::Sampler {
    // Surfaces are often seen at grazing angles, but anisotropic filtering is far too slow on a
    // software rasterizer.
    let is_anisotropic = !settings.nearest_filter && !gpu.is_software();
    gpu.device.create_sampler(&wgpu::SamplerDescriptor {
        label: Some("material texture"),
        address_mode_u: to_address_mode(settings.wrap_u),
        address_mode_v: to_address_mode(settings.wrap_v),
        mag_filter: if settings.nearest_filter { FilterMode::Nearest } else { FilterMode::Linear },
        min_filter: FilterMode::Linear,
        mipmap_filter: wgpu::MipmapFilterMode::Linear,
        anisotropy_clamp: if is_anisotropic { MAX_ANISOTROPY } else { 1 },
        ..Default::default()
    })
}

fn to_address_mode(wrap_mode: WrapMode) -> wgpu::AddressMode {
    match wrap_mode {
        WrapMode::Repeat => wgpu::AddressMode::Repeat,
        WrapMode::Mirror => wgpu::AddressMode::MirrorRepeat,
        WrapMode::Clamp => wgpu::AddressMode::ClampToEdge,
    }
}
