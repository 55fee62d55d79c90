//! Pipeline descriptors with defaults, for use with struct update syntax.

use std::num::NonZeroU32;

use super::device::Gpu;

/// The value of a WGSL `override` constant, by name.
type OverrideConstant<'a> = (&'a str, f64);

pub(crate) struct RenderPipelineBuilder<'a> {
    pub label: &'a str,
    pub module: &'a wgpu::ShaderModule,
    /// In the order of their group indices.
    pub bind_group_layouts: &'a [&'a wgpu::BindGroupLayout],
    pub constants: Vec<OverrideConstant<'a>>,
    pub vertex_entry_point: &'a str,
    pub vertex_buffers: &'a [Option<wgpu::VertexBufferLayout<'a>>],
    pub primitive: wgpu::PrimitiveState,
    pub fragment_entry_point: Option<&'a str>,
    pub color_target: Option<wgpu::ColorTargetState>,
    pub depth: Option<wgpu::DepthStencilState>,
    pub sample_count: u32,
    pub multiview_mask: Option<NonZeroU32>,
    pub alpha_to_coverage: bool,
}

impl<'a> RenderPipelineBuilder<'a> {
    /// Describes a triangle list with no inputs, no fragment stage and no attachments.
    pub fn new(
        label: &'a str,
        module: &'a wgpu::ShaderModule,
        vertex_entry_point: &'a str,
    ) -> Self {
        Self {
            label,
            module,
            bind_group_layouts: &[],
            constants: Vec::new(),
            vertex_entry_point,
            vertex_buffers: &[],
            primitive: Default::default(),
            fragment_entry_point: None,
            color_target: None,
            depth: None,
            sample_count: 1,
            multiview_mask: None,
            alpha_to_coverage: false,
        }
    }

    /// Describes a pipeline whose `module` includes `lib/fullscreen_triangle.wgsl`. It is drawn
    /// with three vertices.
    pub fn fullscreen(label: &'a str, module: &'a wgpu::ShaderModule) -> Self {
        Self::new(label, module, "vs_fullscreen")
    }

    pub fn build(self, gpu: &Gpu) -> wgpu::RenderPipeline {
        let compilation_options =
            wgpu::PipelineCompilationOptions { constants: &self.constants, ..Default::default() };
        let color_targets: Vec<_> = self.color_target.into_iter().map(Some).collect();
        gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some(self.label),
            layout: Some(&create_pipeline_layout(gpu, self.label, self.bind_group_layouts)),
            vertex: wgpu::VertexState {
                module: self.module,
                entry_point: Some(self.vertex_entry_point),
                compilation_options: compilation_options.clone(),
                buffers: self.vertex_buffers,
            },
            fragment: self.fragment_entry_point.map(|entry_point| wgpu::FragmentState {
                module: self.module,
                entry_point: Some(entry_point),
                compilation_options,
                targets: &color_targets,
            }),
            primitive: self.primitive,
            depth_stencil: self.depth,
            multisample: wgpu::MultisampleState {
                count: self.sample_count,
                alpha_to_coverage_enabled: self.alpha_to_coverage,
                ..Default::default()
            },
            multiview_mask: self.multiview_mask,
            cache: None,
        })
    }
}

/// Builds pipelines for the entry points of one module. They share one pipeline layout, so bind
/// groups stay bound between their dispatches.
pub(crate) struct ComputePipelineBuilder {
    module: wgpu::ShaderModule,
    layout: wgpu::PipelineLayout,
    constants: Vec<OverrideConstant<'static>>,
}

impl ComputePipelineBuilder {
    pub fn new(
        gpu: &Gpu,
        module: wgpu::ShaderModule,
        bind_group_layouts: &[&wgpu::BindGroupLayout],
        constants: Vec<OverrideConstant<'static>>,
    ) -> Self {
        Self {
            module,
            layout: create_pipeline_layout(gpu, "compute", bind_group_layouts),
            constants,
        }
    }

    pub fn build(&self, gpu: &Gpu, entry_point: &str) -> wgpu::ComputePipeline {
        gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry_point),
            layout: Some(&self.layout),
            module: &self.module,
            entry_point: Some(entry_point),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &self.constants,
                ..Default::default()
            },
            cache: None,
        })
    }
}

fn create_pipeline_layout(
    gpu: &Gpu,
    label: &str,
    bind_group_layouts: &[&wgpu::BindGroupLayout],
) -> wgpu::PipelineLayout {
    let bind_group_layouts: Vec<_> = bind_group_layouts.iter().copied().map(Some).collect();
    gpu.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label: Some(label),
        bind_group_layouts: &bind_group_layouts,
        immediate_size: 0,
    })
}
