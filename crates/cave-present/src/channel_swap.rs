//! A pass that exchanges red and blue.
//!
//! wgpu lacks A2R10G10B10, the format of a 10-bit X screen, and lavapipe cannot blit to it. An
//! `Rgb10a2Unorm` texture with red and blue exchanged has the same bits, and so can be copied.

use cave_render::begin_black_pass;

struct Layer {
    source: wgpu::BindGroup,
    target: wgpu::TextureView,
}

pub(crate) struct ChannelSwap {
    pipeline: wgpu::RenderPipeline,
    layers: Vec<Layer>,
}

impl ChannelSwap {
    /// `sources` and `targets` have one view for each layer, all of the same size.
    pub fn new(
        device: &wgpu::Device,
        sources: &[wgpu::TextureView],
        targets: Vec<wgpu::TextureView>,
        format: wgpu::TextureFormat,
    ) -> Self {
        let pipeline = create_pipeline(device, format);
        let mut layers = Vec::new();
        for (view, target) in sources.iter().zip(targets) {
            let resource = wgpu::BindingResource::TextureView(view);
            let source = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some("channel swap"),
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
            });
            layers.push(Layer { source, target });
        }
        Self { pipeline, layers }
    }

    pub fn record_passes(&self, encoder: &mut wgpu::CommandEncoder) {
        for layer in &self.layers {
            let mut pass = begin_black_pass(encoder, &layer.target);
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &layer.source, &[]);
            pass.draw(0..3, 0..1);
        }
    }
}

fn create_pipeline(device: &wgpu::Device, format: wgpu::TextureFormat) -> wgpu::RenderPipeline {
    let module = device.create_shader_module(wgpu::include_wgsl!("channel_swap.wgsl"));
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some("channel swap"),
        layout: None,
        vertex: wgpu::VertexState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        multiview_mask: None,
        cache: None,
    })
}
