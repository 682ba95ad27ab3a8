//! Copies tensors to the host, all through one buffer, along with any fault that a shader reported.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use tenrun_graph::{Result, invalid};
use tenrun_tensor::Tensor;

use super::recording::wait_briefly;
use crate::device::locked;
use crate::memory::{Buffer, FOR_READING, byte_len, padded};

/// What `fault.wgsl` writes: the kind, the index in two words, and the size of the axis.
pub(super) const FAULT_WORDS: usize = 4;

pub(super) struct Readback {
    staging: Buffer,
    /// The last holds the fault, if one is looked for.
    sources: Vec<Tensor>,
    has_fault: bool,
    mapping: Arc<Mutex<Mapping>>,
    /// Whether the buffer is mapped, or is being mapped.
    is_busy: bool,
}

#[derive(Default)]
struct Mapping {
    outcome: Option<Result<(), wgpu::BufferAsyncError>>,
    waker: Option<Waker>,
}

impl Readback {
    pub(super) fn staging_len(tensors: &[&Tensor], has_fault: bool) -> usize {
        let fault = if has_fault { padded(4 * FAULT_WORDS) } else { 0 };
        fault + tensors.iter().map(|tensor| padded(byte_len(tensor))).sum::<usize>()
    }

    pub(super) fn new(staging: Buffer, tensors: &[&Tensor], fault: Option<Tensor>) -> Self {
        let has_fault = fault.is_some();
        let sources = tensors.iter().map(|&tensor| tensor.clone()).chain(fault).collect();
        Self { staging, sources, has_fault, mapping: Arc::default(), is_busy: false }
    }

    /// Each source, with its place in the staging buffer.
    fn places(&self) -> impl Iterator<Item = (&Tensor, usize)> {
        self.sources.iter().scan(0, |next, tensor| {
            Some((tensor, std::mem::replace(next, *next + padded(byte_len(tensor)))))
        })
    }

    pub(super) fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        for (tensor, start) in self.places() {
            if let Some(source) = Buffer::of(tensor, &self.staging.gpu) {
                copy(encoder, source, &self.staging, start, byte_len(tensor));
            }
        }
    }

    /// To be called once the copies have been submitted.
    pub(super) fn start(mut self) -> Result<Self> {
        let mapping = self.mapping.clone();
        let tell = move |outcome| {
            let mut mapping = locked(&mapping);
            mapping.outcome = Some(outcome);
            mapping.waker.take().into_iter().for_each(Waker::wake);
        };
        self.is_busy = true;
        let buffer = &self.staging.allocation().buffer;
        self.staging.gpu.checked(|| buffer.map_async(wgpu::MapMode::Read, .., tell))?;
        Ok(self)
    }

    pub(super) fn wait(mut self) -> Result<Vec<Tensor>> {
        self.wait_for_mapping()?;
        self.collect()
    }

    fn wait_for_mapping(&self) -> Result<()> {
        while locked(&self.mapping).outcome.is_none() {
            wait_briefly(&self.staging.gpu, None)?;
        }
        Ok(())
    }

    fn with_bytes<T>(&mut self, read: impl FnOnce(&Self, &[u8]) -> Result<T>) -> Result<T> {
        let (gpu, buffer) = (&self.staging.gpu, &self.staging.allocation().buffer);
        gpu.check()?;
        let failed = |error: &dyn std::fmt::Display| gpu.error(format_args!("failed: {error}"));
        locked(&self.mapping).outcome.take().transpose().map_err(|error| failed(&error))?;
        let result = read(self, &buffer.get_mapped_range(..).map_err(|error| failed(&error))?);
        buffer.unmap();
        self.is_busy = false;
        result
    }

    fn collect(&mut self) -> Result<Vec<Tensor>> {
        let mut tensors = self.with_bytes(|this, bytes| {
            let arrived = |(tensor, start): (&Tensor, usize)| {
                // One on another GPU comes through its own.
                let is_copied = Buffer::of(tensor, &this.staging.gpu).is_some();
                let bytes = if is_copied {
                    &bytes[start..][..byte_len(tensor)]
                } else {
                    tensor.as_bytes()?
                };
                Ok(Tensor::from_bytes(tensor.dtype(), tensor.shape(), bytes)?)
            };
            this.places().map(arrived).collect::<Result<Vec<_>>>()
        })?;
        tensors.pop_if(|_| self.has_fault).map_or(Ok(()), |fault| judge(fault.as_slice()?))?;
        Ok(tensors)
    }
}

impl Future for Readback {
    type Output = Result<Vec<Tensor>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut mapping = locked(&self.mapping);
        if mapping.outcome.is_none() {
            mapping.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        drop(mapping);
        Poll::Ready(self.collect())
    }
}

impl Drop for Readback {
    fn drop(&mut self) {
        if self.is_busy {
            self.staging.spoil();
        }
    }
}

fn judge(fault: &[u32]) -> Result<()> {
    match *fault {
        [1, low, high, size] => {
            let index = (u64::from(high) << 32 | u64::from(low)) as i64;
            Err(invalid!("index {index} is out of range for an axis of size {size}"))
        }
        [2, ..] => Err(invalid!("integer division by zero")),
        _ => Ok(()),
    }
}

fn copy(
    encoder: &mut wgpu::CommandEncoder,
    from: &Buffer,
    to: &Buffer,
    start: usize,
    bytes: usize,
) {
    let (from, to) = (&from.allocation().buffer, &to.allocation().buffer);
    encoder.copy_buffer_to_buffer(from, 0, to, start as u64, bytes.next_multiple_of(4) as u64);
}

/// Reads a buffer outside any session.
pub fn read_now(source: &Buffer, bytes: &mut [u8]) -> Result<()> {
    let gpu = &source.gpu;
    let staging = Buffer::lasting(gpu, bytes.len(), FOR_READING)?;
    gpu.checked(|| {
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        copy(&mut encoder, source, &staging, 0, bytes.len());
        gpu.queue.submit([encoder.finish()])
    })?;
    let mut readback = Readback::new(staging, &[], None).start()?;
    readback.wait_for_mapping()?;
    readback.with_bytes(|_, mapped| {
        bytes.copy_from_slice(&mapped[..bytes.len()]);
        Ok(())
    })
}
