//! Bind group 1 of the culling shader, which has the buffers of the scene. Group 0 belongs to a job.
//! WebGPU guarantees only eight storage buffers for each pipeline, so each stage has its own subset.

use super::cull_buffers::CullBuffers;
use crate::gpu::{BindGroupDefinition, Gpu, declare_bind_group};
use crate::gpu_scene::GpuScene;

declare_bind_group! {
    struct SelectionBindings in COMPUTE {
        0 => objects: ReadOnlyBuffer,
        1 => mesh_groups: ReadOnlyBuffer,
        2 => lods: ReadOnlyBuffer,
        4 => visibility_bits: ReadWriteBuffer,
        6 => work_lists: ReadWriteBuffer,
        10 => color_overrides: ReadWriteBuffer,
        11 => overrides: UniformBuffer,
    }
}

declare_bind_group! {
    struct DispatchBindings in COMPUTE {
        6 => work_lists: ReadWriteBuffer,
        12 => dispatch_sizes: ReadWriteBuffer,
    }
}

declare_bind_group! {
    struct InstanceBindings in COMPUTE {
        0 => objects: ReadOnlyBuffer,
        1 => mesh_groups: ReadOnlyBuffer,
        2 => lods: ReadOnlyBuffer,
        4 => visibility_bits: ReadWriteBuffer,
        5 => prefix_sums: ReadWriteBuffer,
        6 => work_lists: ReadWriteBuffer,
        7 => instances: ReadWriteBuffer,
        10 => color_overrides: ReadWriteBuffer,
        13 => page_table: UnsignedTexture,
    }
}

declare_bind_group! {
    struct CompactionBindings in COMPUTE {
        3 => draws: ReadOnlyBuffer,
        4 => visibility_bits: ReadWriteBuffer,
        5 => prefix_sums: ReadWriteBuffer,
        6 => work_lists: ReadWriteBuffer,
        8 => draw_output: ReadWriteBuffer,
        9 => command_counts: ReadWriteBuffer,
        13 => page_table: UnsignedTexture,
    }
}

declare_bind_group! {
    struct TransparencyBindings in COMPUTE {
        0 => objects: ReadOnlyBuffer,
        1 => mesh_groups: ReadOnlyBuffer,
        2 => lods: ReadOnlyBuffer,
        3 => draws: ReadOnlyBuffer,
        7 => instances: ReadWriteBuffer,
        8 => draw_output: ReadWriteBuffer,
        10 => color_overrides: ReadWriteBuffer,
        11 => overrides: UniformBuffer,
    }
}

pub(super) struct SceneBindGroup {
    pub layout: wgpu::BindGroupLayout,
    pub bind_group: wgpu::BindGroup,
}

/// Group 1 of each stage.
pub(super) struct SceneBindGroups {
    pub selection: SceneBindGroup,
    pub dispatch: SceneBindGroup,
    pub instances: SceneBindGroup,
    pub compaction: SceneBindGroup,
    pub transparency: SceneBindGroup,
}

impl SceneBindGroup {
    fn new<D: BindGroupDefinition>(gpu: &Gpu, bindings: &D) -> Self {
        let layout = gpu.create_bind_group_layout::<D>();
        Self { bind_group: gpu.create_bind_group(&layout, bindings), layout }
    }
}

impl SceneBindGroups {
    pub fn new(gpu: &Gpu, scene: &GpuScene, buffers: &CullBuffers) -> Self {
        let tables = &scene.tables;
        let selection = SelectionBindings {
            objects: &tables.objects,
            mesh_groups: &tables.mesh_groups,
            lods: &tables.lods,
            visibility_bits: &buffers.visibility_bits,
            work_lists: &buffers.work_lists,
            color_overrides: &tables.color_overrides,
            overrides: &tables.overrides,
        };
        let dispatch = DispatchBindings {
            work_lists: &buffers.work_lists,
            dispatch_sizes: &buffers.dispatch_sizes,
        };
        let instances = InstanceBindings {
            objects: &tables.objects,
            mesh_groups: &tables.mesh_groups,
            lods: &tables.lods,
            visibility_bits: &buffers.visibility_bits,
            prefix_sums: &buffers.prefix_sums,
            work_lists: &buffers.work_lists,
            instances: &buffers.instances,
            color_overrides: &tables.color_overrides,
            page_table: &scene.geometry.page_table,
        };
        let compaction = CompactionBindings {
            draws: &tables.draws,
            visibility_bits: &buffers.visibility_bits,
            prefix_sums: &buffers.prefix_sums,
            work_lists: &buffers.work_lists,
            draw_output: &buffers.draw_output,
            command_counts: &buffers.command_counts,
            page_table: &scene.geometry.page_table,
        };
        let transparency = TransparencyBindings {
            objects: &tables.objects,
            mesh_groups: &tables.mesh_groups,
            lods: &tables.lods,
            draws: &tables.draws,
            instances: &buffers.instances,
            draw_output: &buffers.draw_output,
            color_overrides: &tables.color_overrides,
            overrides: &tables.overrides,
        };
        Self {
            selection: SceneBindGroup::new(gpu, &selection),
            dispatch: SceneBindGroup::new(gpu, &dispatch),
            instances: SceneBindGroup::new(gpu, &instances),
            compaction: SceneBindGroup::new(gpu, &compaction),
            transparency: SceneBindGroup::new(gpu, &transparency),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::culling::cull_job::{ParamsBindings, SelectionJobBindings, TransparencyJobBindings};
    use crate::gpu::assert_bindings_match;
    use crate::shaders;

    #[test]
    fn bindings_match_wgsl() {
        let shader = shaders::GPU_CULLING.select_variant(1);
        assert_bindings_match::<ParamsBindings>(shader, 0);
        assert_bindings_match::<SelectionJobBindings>(shader, 0);
        assert_bindings_match::<TransparencyJobBindings>(shader, 0);
        assert_bindings_match::<SelectionBindings>(shader, 1);
        assert_bindings_match::<DispatchBindings>(shader, 1);
        assert_bindings_match::<InstanceBindings>(shader, 1);
        assert_bindings_match::<CompactionBindings>(shader, 1);
        assert_bindings_match::<TransparencyBindings>(shader, 1);
    }
}
