//! Records dispatches, and submits them in pieces.
//!
//! Nothing can stop work that has been submitted. So a large dispatch is cut into ranges of groups,
//! a submission has a bounded cost, and the host stays only a few submissions ahead. Between them it
//! looks at the deadline.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tenrun_graph::backend::Session;
use tenrun_graph::{Result, unsupported};
use tenrun_tensor::{Interrupt, Tensor};
use wgpu::{BufferUsages, PollError, PollType, SubmissionIndex};

use super::GpuSession;
use crate::device::Gpu;
use crate::memory::{Allocation, Buffer, byte_len, padded};
use crate::shader::{Launch, PARAMETER_BYTES, Pipeline};

/// With few enough in a submission, the GPU works while the host records the next.
const MOST_DISPATCHES: usize = 32;
/// The pieces that may be submitted and not yet done.
const MOST_PIECES_AHEAD: u64 = 2;
const MOST_SUBMISSIONS_AHEAD: usize = 256;
const MOST_BIND_GROUPS: usize = 8192;
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Recording {
    dispatches: Vec<Dispatch>,
    cost: u64,
    /// The parameters of each dispatch.
    parameters: Vec<u32>,
    parameter_buffer: Option<Allocation>,
    /// Other sessions' tensors, which must not be reused before this one's work is submitted.
    borrowed: Vec<Tensor>,
    /// By the pipeline's address and the buffers' numbers.
    bind_groups: HashMap<Vec<u64>, wgpu::BindGroup>,
    /// With their costs.
    submitted: VecDeque<(SubmissionIndex, u64)>,
}

struct Dispatch {
    pipeline: Arc<Pipeline>,
    bind_group: wgpu::BindGroup,
    groups: u32,
}

impl Recording {
    pub(super) fn last_submission(&self) -> Option<&SubmissionIndex> {
        self.submitted.back().map(|(index, _)| index)
    }

    pub(super) fn abandon(&mut self) {
        self.dispatches.clear();
        self.parameters.clear();
        self.borrowed.clear();
        self.cost = 0;
    }

    pub(super) fn forget_bind_groups(&mut self) {
        self.bind_groups.clear();
    }
}

impl GpuSession {
    pub fn launch(&mut self, launch: &Launch) -> Result<()> {
        self.launch_groups(launch, 0..launch.groups)
    }

    pub(super) fn launch_groups(&mut self, launch: &Launch, groups: Range<usize>) -> Result<()> {
        let count = launch.buffers.len() + usize::from(launch.can_fail);
        if count > self.gpu.limits.max_storage_buffers_per_shader_stage as usize {
            return Err(unsupported!(
                "a kernel on {} cannot take {count} buffers",
                self.gpu.adapter.name
            ));
        }
        let (pipeline, is_new) = self.gpu.pipeline(&launch.recipe)?;
        self.traffic.new_pipelines += u64::from(is_new);
        let mut tensors = Vec::with_capacity(launch.buffers.len() + 1);
        for &tensor in &launch.buffers {
            tensors.push(self.upload(tensor)?);
        }
        tensors.extend(launch.can_fail.then(|| self.fault_buffer()).transpose()?);
        let bind_group = self.bind_group(&pipeline, &tensors)?;

        let (piece_cost, cost) = (self.gpu.piece_cost, launch.group_cost.max(1));
        let most = u64::from(self.gpu.limits.max_compute_workgroups_per_dimension);
        let step = (piece_cost / cost).clamp(1, most) as usize;
        for first in groups.clone().step_by(step) {
            let count = step.min(groups.end - first);
            let cost = cost * count as u64;
            if self.recording.dispatches.len() == MOST_DISPATCHES
                || self.recording.cost + cost > piece_cost
            {
                self.flush()?;
            }
            let Recording { dispatches, parameters, borrowed, .. } = &mut self.recording;
            parameters.resize(dispatches.len() * PARAMETER_BYTES / 4, 0);
            parameters.extend([first as u32].iter().chain(&launch.parameters[1..]));
            let (pipeline, bind_group) = (pipeline.clone(), bind_group.clone());
            dispatches.push(Dispatch { pipeline, bind_group, groups: count as u32 });
            let is_own = |it: &Tensor| {
                Buffer::of(it, &self.gpu).is_some_and(|it| it.belongs_to(&self.tensors))
            };
            borrowed.extend(tensors.iter().filter(|it| !is_own(it)).cloned());
            self.recording.cost += cost;
            self.traffic.dispatches += 1;
        }
        Ok(())
    }

    fn bind_group(
        &mut self,
        pipeline: &Arc<Pipeline>,
        tensors: &[Tensor],
    ) -> Result<wgpu::BindGroup> {
        let Self { gpu, recording, traffic, .. } = self;
        let mut buffers = Vec::with_capacity(tensors.len());
        for tensor in tensors {
            let (bytes, most) = (padded(byte_len(tensor)), gpu.most_bound_bytes());
            buffers.push(Buffer::of(tensor, gpu).filter(|_| bytes <= most).ok_or_else(|| {
                let name = &gpu.adapter.name;
                unsupported!("a tensor of {bytes} bytes is more than the {most} that a kernel on {name} can take")
            })?);
        }
        let numbers = buffers.iter().map(|buffer| buffer.allocation().number);
        let key = Vec::from_iter([Arc::as_ptr(pipeline).addr() as u64].into_iter().chain(numbers));
        if let Some(known) = recording.bind_groups.get(&key) {
            return Ok(known.clone());
        }
        let parameters = match &mut recording.parameter_buffer {
            Some(buffer) => buffer,
            missing => {
                traffic.new_buffers += 1;
                let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
                missing.insert(Allocation::new(gpu, MOST_DISPATCHES * PARAMETER_BYTES, usage)?)
            }
        };
        let storage = buffers.iter().map(|buffer| &buffer.allocation().buffer);
        let made = gpu.checked(|| pipeline.bind(&gpu.device, &parameters.buffer, storage))?;
        if recording.bind_groups.len() == MOST_BIND_GROUPS {
            recording.forget_bind_groups();
        }
        recording.bind_groups.insert(key, made.clone());
        Ok(made)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        if self.recording.dispatches.is_empty() { self.gpu.check() } else { self.submit(|_| {}) }
    }

    /// Submits what has been recorded, and then what `also` adds.
    pub(super) fn submit(&mut self, also: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let Self { gpu, recording, .. } = self;
        while let Some((oldest, _)) = recording.submitted.front() {
            let ahead: u64 = recording.submitted.iter().map(|(_, cost)| cost).sum();
            if ahead <= MOST_PIECES_AHEAD * gpu.piece_cost
                && recording.submitted.len() < MOST_SUBMISSIONS_AHEAD
            {
                break;
            }
            wait_for(gpu, oldest)?;
            recording.submitted.pop_front();
        }
        let index = gpu.checked(|| {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            if let Some(Allocation { buffer, .. }) = &recording.parameter_buffer {
                gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(&recording.parameters));
            }
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (at, dispatch) in recording.dispatches.iter().enumerate() {
                pass.set_pipeline(&dispatch.pipeline.compiled);
                pass.set_bind_group(0, &dispatch.bind_group, &[(at * PARAMETER_BYTES) as u32]);
                pass.dispatch_workgroups(dispatch.groups, 1, 1);
            }
            drop(pass);
            also(&mut encoder);
            gpu.queue.submit([encoder.finish()])
        })?;
        recording.submitted.extend(index.map(|index| (index, recording.cost)));
        recording.abandon();
        self.tensors.note_submission();
        Ok(())
    }
}

/// Waits until a submission is done, or the run is interrupted. In a browser, submissions have no index.
pub(super) fn wait_for(gpu: &Gpu, submission: &SubmissionIndex) -> Result<()> {
    while !wait_briefly(gpu, Some(submission.clone()))? {}
    Ok(())
}

/// Tells whether the submission is done.
pub(super) fn wait_briefly(gpu: &Gpu, submission_index: Option<SubmissionIndex>) -> Result<bool> {
    if cfg!(target_family = "wasm") {
        return Err(unsupported!("a browser cannot wait for the GPU"));
    }
    Interrupt::check()?;
    let wait = PollType::Wait { submission_index, timeout: Some(LOOK_INTERVAL) };
    match gpu.checked(|| gpu.device.poll(wait))? {
        Ok(_) => Ok(true),
        Err(PollError::Timeout) => Ok(false),
        Err(error) => Err(gpu.error(format_args!("failed: {error}"))),
    }
}
