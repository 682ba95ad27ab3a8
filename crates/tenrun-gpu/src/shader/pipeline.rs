//! A compiled shader.

use std::num::NonZeroU64;

use wgpu::{BindingType, BufferBindingType};

use super::{PARAMETER_BYTES, Recipe};

const PARAMETER_SIZE: Option<NonZeroU64> = NonZeroU64::new(PARAMETER_BYTES as u64);

pub struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    pub fn new(device: &wgpu::Device, recipe: &Recipe) -> Self {
        let _span = tracing::debug_span!("compile shader", name = recipe.name).entered();
        let (label, uniform) = (Some(recipe.name), BufferBindingType::Uniform);
        let storage = recipe.buffers().map(|read_only| BufferBindingType::Storage { read_only });
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: BindingType::Buffer {
                ty,
                has_dynamic_offset: ty == uniform,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &Vec::from_iter((0..).zip([uniform].into_iter().chain(storage)).map(entry));
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let layouts = wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        };
        let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&layouts)),
            module: &module(device, recipe),
            entry_point: None,
            // Every kernel writes its group's memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Self { compiled, layout }
    }

    pub fn bind<'a>(
        &self,
        device: &wgpu::Device,
        parameters: &'a wgpu::Buffer,
        buffers: impl Iterator<Item = &'a wgpu::Buffer>,
    ) -> wgpu::BindGroup {
        let parameters =
            wgpu::BufferBinding { buffer: parameters, offset: 0, size: PARAMETER_SIZE };
        let bindings =
            [parameters].into_iter().chain(buffers.map(wgpu::Buffer::as_entire_buffer_binding));
        let entry = |(binding, it)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(it),
        };
        let entries = &Vec::from_iter((0..).zip(bindings).map(entry));
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries,
        })
    }
}

/// Bounds are checked in every kernel. Only the counter that wgpu adds to each loop is left out.
#[allow(unsafe_code, reason = "wgpu cannot see that the loops end")]
fn module(device: &wgpu::Device, recipe: &Recipe) -> wgpu::ShaderModule {
    let source = wgpu::ShaderSource::Wgsl(recipe.text().into());
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
    // SAFETY: each loop counts up to a constant, or to a size that is below 2³¹, so all of them end.
    unsafe {
        device.create_shader_module_trusted(
            wgpu::ShaderModuleDescriptor { label: Some(recipe.name), source },
            checks,
        )
    }
}
