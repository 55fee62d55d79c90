//! Bind groups with named bindings. [`declare_bind_group!`] makes a struct whose fields have the
//! names of the WGSL variables, so the compiler checks that each binding gets a resource.

use super::device::Gpu;

#[derive(Clone, Copy)]
pub(crate) enum BindingKind {
    UniformBuffer,
    ReadOnlyBuffer,
    ReadWriteBuffer,
    Sampler,
    ComparisonSampler,
    Texture,
    TextureArray,
    /// A 32-bit float texture, which only `textureLoad` can read.
    UnfilterableTexture,
    UnsignedTexture,
    /// It is multisampled if the layout is created for more than one sample.
    DepthTexture,
}

pub(crate) struct Binding {
    pub index: u32,
    pub kind: BindingKind,
    /// The name of the WGSL variable.
    #[cfg(test)]
    pub name: &'static str,
}

/// A bind group's layout and resources. [`declare_bind_group!`] implements this.
pub(crate) trait BindGroupDefinition {
    const LABEL: &'static str;
    const VISIBILITY: wgpu::ShaderStages;
    const BINDINGS: &'static [Binding];

    fn to_entries(&self) -> Vec<wgpu::BindGroupEntry<'_>>;
}

pub(crate) trait AsBindingResource {
    fn as_binding_resource(&self) -> wgpu::BindingResource<'_>;
}

/// Declares a struct with one field for each binding. The syntax is
/// `struct Name in SHADER_STAGES { index => wgsl_variable: BindingKind, ... }`.
macro_rules! declare_bind_group {
    (
        $(#[$attribute:meta])*
        struct $name:ident in $($stages:ident)|+ { $($index:literal => $field:ident: $kind:ident,)+ }
    ) => {
        $(#[$attribute])*
        pub(crate) struct $name<'a> {
            $(pub $field: &'a dyn $crate::gpu::AsBindingResource,)+
        }

        impl $crate::gpu::BindGroupDefinition for $name<'_> {
            const LABEL: &'static str = stringify!($name);
            const VISIBILITY: wgpu::ShaderStages = wgpu::ShaderStages::empty()$(.union(wgpu::ShaderStages::$stages))+;
            const BINDINGS: &'static [$crate::gpu::Binding] = &[$(
                $crate::gpu::Binding {
                    index: $index,
                    kind: $crate::gpu::BindingKind::$kind,
                    #[cfg(test)]
                    name: stringify!($field),
                },
            )+];

            fn to_entries(&self) -> Vec<wgpu::BindGroupEntry<'_>> {
                vec![$(
                    wgpu::BindGroupEntry {
                        binding: $index,
                        resource: self.$field.as_binding_resource(),
                    },
                )+]
            }
        }
    };
}
pub(crate) use declare_bind_group;

impl AsBindingResource for wgpu::Buffer {
    fn as_binding_resource(&self) -> wgpu::BindingResource<'_> {
        self.as_entire_binding()
    }
}

impl AsBindingResource for wgpu::BufferBinding<'_> {
    fn as_binding_resource(&self) -> wgpu::BindingResource<'_> {
        wgpu::BindingResource::Buffer(self.clone())
    }
}

impl AsBindingResource for wgpu::TextureView {
    fn as_binding_resource(&self) -> wgpu::BindingResource<'_> {
        wgpu::BindingResource::TextureView(self)
    }
}

impl AsBindingResource for wgpu::Sampler {
    fn as_binding_resource(&self) -> wgpu::BindingResource<'_> {
        wgpu::BindingResource::Sampler(self)
    }
}

impl BindingKind {
    fn to_binding_type(self, sample_count: u32) -> wgpu::BindingType {
        use wgpu::{BindingType, BufferBindingType, SamplerBindingType, TextureViewDimension};
        let buffer = |buffer_type| BindingType::Buffer {
            ty: buffer_type,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let float_texture = |view_dimension, filterable| BindingType::Texture {
            sample_type: wgpu::TextureSampleType::Float { filterable },
            view_dimension,
            multisampled: false,
        };
        match self {
            Self::UniformBuffer => buffer(BufferBindingType::Uniform),
            Self::ReadOnlyBuffer => buffer(BufferBindingType::Storage { read_only: true }),
            Self::ReadWriteBuffer => buffer(BufferBindingType::Storage { read_only: false }),
            Self::Sampler => BindingType::Sampler(SamplerBindingType::Filtering),
            Self::ComparisonSampler => BindingType::Sampler(SamplerBindingType::Comparison),
            Self::Texture => float_texture(TextureViewDimension::D2, true),
            Self::TextureArray => float_texture(TextureViewDimension::D2Array, true),
            Self::UnfilterableTexture => float_texture(TextureViewDimension::D2, false),
            Self::UnsignedTexture => BindingType::Texture {
                sample_type: wgpu::TextureSampleType::Uint,
                view_dimension: TextureViewDimension::D2,
                multisampled: false,
            },
            Self::DepthTexture => BindingType::Texture {
                sample_type: wgpu::TextureSampleType::Depth,
                view_dimension: TextureViewDimension::D2,
                multisampled: sample_count > 1,
            },
        }
    }
}

impl Gpu {
    pub(crate) fn create_bind_group_layout<D: BindGroupDefinition>(&self) -> wgpu::BindGroupLayout {
        self.create_multisampled_bind_group_layout::<D>(1)
    }

    /// Creates a layout whose depth textures have `sample_count` samples per pixel.
    pub(crate) fn create_multisampled_bind_group_layout<D: BindGroupDefinition>(
        &self,
        sample_count: u32,
    ) -> wgpu::BindGroupLayout {
        let entries: Vec<_> = D::BINDINGS
            .iter()
            .map(|binding| wgpu::BindGroupLayoutEntry {
                binding: binding.index,
                visibility: D::VISIBILITY,
                ty: binding.kind.to_binding_type(sample_count),
                count: None,
            })
            .collect();
        self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: Some(D::LABEL),
            entries: &entries,
        })
    }

    /// Creates a bind group of `bindings`. `layout` must have been created for the same type.
    pub(crate) fn create_bind_group<D: BindGroupDefinition>(
        &self,
        layout: &wgpu::BindGroupLayout,
        bindings: &D,
    ) -> wgpu::BindGroup {
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(D::LABEL),
            layout,
            entries: &bindings.to_entries(),
        })
    }
}

/// Asserts that `shader` declares each binding of `D` in `group`, with the same name and index.
#[cfg(test)]
pub(crate) fn assert_bindings_match<D: BindGroupDefinition>(
    shader: &crate::shaders::Shader,
    group: u32,
) {
    let module = shader.parse_module();
    for binding in D::BINDINGS {
        let wgsl_binding = module
            .global_variables
            .iter()
            .find(|(_, variable)| variable.name.as_deref() == Some(binding.name))
            .and_then(|(_, variable)| variable.binding);
        let expected = wgpu::naga::ResourceBinding { group, binding: binding.index };
        assert_eq!(wgsl_binding, Some(expected), "{}::{}", D::LABEL, binding.name);
    }
}
