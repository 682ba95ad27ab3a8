//! One interpreter's use of the GPU.

mod readback;
mod recording;
mod tuning;

use std::sync::Arc;

pub use readback::read_now;
use tenrun_graph::backend::{Arrival, Session, Traffic};
use tenrun_graph::{ErrorKind, Result};
use tenrun_tensor::{DType, Shape, Tensor};
pub use tuning::Class;

use self::readback::Readback;
use self::recording::{Recording, wait_briefly, wait_for};
use crate::device::Gpu;
use crate::memory::{Buffer, FOR_READING, FOR_TENSORS, Origin, Pool, byte_len};

pub struct GpuSession {
    pub gpu: Arc<Gpu>,
    tensors: Arc<Pool>,
    /// The buffers that downloads pass through.
    staging: Arc<Pool>,
    recording: Recording,
    /// Where a shader reports a bad index or divisor. It is there once one may have done so.
    fault: Option<Tensor>,
    traffic: Traffic,
}

impl GpuSession {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        let (tensors, staging) = (Pool::new(FOR_TENSORS), Pool::new(FOR_READING));
        let (recording, traffic) = Default::default();
        Self { gpu, tensors, staging, recording, fault: None, traffic }
    }

    /// Downloads and waits, in the middle of a step. A browser cannot.
    pub fn fetch(&mut self, tensors: &[&Tensor]) -> Result<Vec<Tensor>> {
        let readback = self.start_readback(tensors)?;
        readback.wait()
    }

    fn take_buffer(&mut self, bytes: usize, is_staging: bool) -> Result<(Buffer, Origin)> {
        let pool = if is_staging { &self.staging } else { &self.tensors }.clone();
        let taken = match pool.take(&self.gpu, bytes) {
            // The free buffers may be what is in the way.
            Err(error) if error.kind() == ErrorKind::Limit => {
                self.finish()?;
                self.release_buffers();
                pool.take(&self.gpu, bytes)
            }
            taken => taken,
        }?;
        self.traffic.new_buffers += u64::from(taken.1 == Origin::New);
        Ok(taken)
    }

    fn start_readback(&mut self, tensors: &[&Tensor]) -> Result<Readback> {
        let fault = self.fault.take();
        let bytes = Readback::staging_len(tensors, fault.is_some());
        let staging = self.take_buffer(bytes, true)?.0;
        self.traffic.transfers += tensors.len() as u64;
        let readback = Readback::new(staging, tensors, fault);
        self.submit(|encoder| readback.record(encoder))?;
        readback.start()
    }

    /// The zeroed buffer for [faults](Self::fault).
    fn fault_buffer(&mut self) -> Result<Tensor> {
        if self.fault.is_none() {
            self.fault = Some(self.copy_to_device(&Tensor::from([0u32; readback::FAULT_WORDS]))?);
        }
        Ok(self.fault.clone().unwrap_or_default())
    }

    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let (buffer, origin) = self.take_buffer(byte_len(tensor), false)?;
        // The write would overtake the work that has only been recorded.
        if origin == Origin::JustFreed {
            self.flush()?;
        }
        buffer.write(tensor.as_bytes()?)?;
        buffer.into_tensor(tensor.dtype(), tensor.shape())
    }
}

/// A tensor that belongs to no session, such as a weight.
pub fn lasting(gpu: &Arc<Gpu>, tensor: &Tensor) -> Result<Tensor> {
    // Until it is submitted, a write holds a second copy of its bytes.
    const LARGE: usize = 1 << 20;
    let buffer = Buffer::lasting(gpu, byte_len(tensor), FOR_TENSORS)?;
    buffer.write(tensor.as_bytes()?)?;
    if byte_len(tensor) >= LARGE
        && let Some(submission) = gpu.checked(|| gpu.queue.submit([]))?
    {
        wait_for(gpu, &submission)?;
    }
    buffer.into_tensor(tensor.dtype(), tensor.shape())
}

impl Session for GpuSession {
    fn allocate(&mut self, dtype: DType, shape: &Shape) -> Result<Tensor> {
        let bytes = shape.element_count()?.saturating_mul(dtype.size().unwrap_or(0));
        if bytes == 0 {
            return Ok(Tensor::zeros(dtype, shape)?);
        }
        self.take_buffer(bytes, false)?.0.into_tensor(dtype, shape)
    }

    fn upload(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.is_empty() || Buffer::of(tensor, &self.gpu).is_some() {
            return Ok(tensor.clone());
        }
        self.traffic.transfers += 1;
        self.copy_to_device(tensor)
    }

    fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        match Buffer::of(tensor, &self.gpu) {
            Some(_) => Ok(tensor.clone()),
            None => lasting(&self.gpu, tensor),
        }
    }

    fn download(&mut self, tensors: &[&Tensor]) -> Arrival {
        if tensors.is_empty() && self.fault.is_none() {
            return Box::pin(std::future::ready(self.flush().map(|()| Vec::new())));
        }
        match self.start_readback(tensors) {
            Ok(readback) => Box::pin(readback),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }

    fn hand_over(&mut self, tensor: &Tensor) {
        Buffer::of(tensor, &self.gpu).into_iter().for_each(Buffer::settle);
    }

    fn wait(&mut self) -> Result<()> {
        wait_briefly(&self.gpu, self.recording.last_submission().cloned()).map(drop)
    }

    fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.recording.last_submission().map_or(Ok(()), |last| wait_for(&self.gpu, last))
    }

    fn end_call(&mut self) {
        self.recording.abandon();
        self.fault = None;
        if self.tensors.end_call() | self.staging.end_call() {
            self.recording.forget_bind_groups();
        }
    }

    fn release_buffers(&mut self) -> bool {
        // Recorded work may still use a free buffer.
        if self.flush().is_err() {
            self.recording.abandon();
        }
        self.recording.forget_bind_groups();
        self.tensors.clear() | self.staging.clear()
    }

    fn traffic(&mut self) -> &mut Traffic {
        &mut self.traffic
    }
}
