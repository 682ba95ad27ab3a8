//! Buffers, and their reuse.
//!
//! A buffer goes back to its pool when its last tensor is dropped, and the next tensor of about its
//! size gets it. The queue runs in order, so that may happen before the work on the first has begun.
//! The oldest free buffer is always taken, so a call with the last one's shapes gets the same buffers,
//! and finds its bind groups made.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use tenrun_graph::{Error, ErrorKind, Result};
use tenrun_tensor::{Budget, DType, DeviceMemory, Reservation, Shape, Tensor};
use wgpu::BufferUsages;

use crate::device::{Gpu, locked};

/// Shaders store whole quads, and the widest has this many bytes.
pub const PADDING: usize = 32;
/// A buffer that so many calls have not used is freed.
const MOST_IDLE_CALLS: u64 = 16;

pub const FOR_TENSORS: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
pub const FOR_READING: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// Memory on the device, which counts against the budget that it was made under.
pub struct Allocation {
    pub buffer: wgpu::Buffer,
    /// Rises with each allocation.
    pub number: u64,
    _reservation: Reservation,
}

impl Allocation {
    pub fn new(gpu: &Gpu, bytes: usize, usage: BufferUsages) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (size, most) = (padded(bytes) as u64, gpu.limits.max_buffer_size);
        if size > most {
            let name = &gpu.adapter.name;
            let message =
                format!("a tensor of {bytes} bytes is more than the {most} that {name} allows");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let _reservation = Budget::reserve(size as usize)?;
        let description =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let buffer = gpu.checked(|| gpu.device.create_buffer(&description))?;
        Ok(Self { buffer, number: COUNT.fetch_add(1, Relaxed), _reservation })
    }
}

impl Drop for Allocation {
    /// A bind group that is kept for later calls would otherwise keep the memory too.
    fn drop(&mut self) {
        self.buffer.destroy();
    }
}

pub fn padded(bytes: usize) -> usize {
    bytes.max(1).checked_next_multiple_of(PADDING).unwrap_or(usize::MAX)
}

/// The free buffers of one session, of one usage.
pub struct Pool {
    usage: BufferUsages,
    state: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// By size and number, with the time at which each came back.
    free: BTreeMap<(u64, u64), (Allocation, Time)>,
    now: Time,
}

#[derive(Clone, Copy, Default)]
struct Time {
    call: u64,
    submission: u64,
}

/// Where a buffer comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    New,
    Free,
    /// Work that has not been submitted yet may still use it.
    JustFreed,
}

impl Pool {
    pub fn new(usage: BufferUsages) -> Arc<Self> {
        Arc::new(Self { usage, state: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, gpu: &Arc<Gpu>, bytes: usize) -> Result<(Buffer, Origin)> {
        // There are eight sizes to each doubling, so a tensor that grows can stay in one for a while.
        let step = (bytes.checked_next_power_of_two().unwrap_or(1) / 16).max(256);
        let roomy = bytes.max(1).checked_next_multiple_of(step).unwrap_or(bytes);
        let size = padded(if roomy <= gpu.most_bound_bytes() { roomy } else { bytes }) as u64;
        let mut stock = locked(&self.state);
        let oldest = stock.free.range((size, 0)..=(size, u64::MAX)).next().map(|(&key, _)| key);
        let (allocation, origin) = match oldest.and_then(|key| stock.free.remove(&key)) {
            Some((free, since)) if since.submission == stock.now.submission => {
                (free, Origin::JustFreed)
            }
            Some((free, _)) => (free, Origin::Free),
            None => (Allocation::new(gpu, size as usize, self.usage)?, Origin::New),
        };
        Ok((Buffer::new(gpu, allocation, Arc::downgrade(self)), origin))
    }

    pub fn note_submission(&self) {
        locked(&self.state).now.submission += 1;
    }

    /// Frees the buffers that have long been idle, and tells whether there were any.
    pub fn end_call(&self) -> bool {
        let Stock { free, now } = &mut *locked(&self.state);
        now.call += 1;
        let count = free.len();
        free.retain(|_, (_, since)| now.call - since.call <= MOST_IDLE_CALLS);
        free.len() < count
    }

    /// Frees all buffers, and tells whether there were any.
    pub fn clear(&self) -> bool {
        !std::mem::take(&mut locked(&self.state).free).is_empty()
    }
}

/// An allocation while it is in use.
pub struct Buffer {
    pub gpu: Arc<Gpu>,
    /// `None` only while this is dropped.
    allocation: Option<Allocation>,
    home: Weak<Pool>,
    /// Whether all the work that writes it has been submitted.
    is_settled: AtomicBool,
}

impl Buffer {
    fn new(gpu: &Arc<Gpu>, allocation: Allocation, home: Weak<Pool>) -> Self {
        Self { gpu: gpu.clone(), allocation: Some(allocation), home, is_settled: false.into() }
    }

    /// A buffer of its own size that belongs to no pool.
    pub fn lasting(gpu: &Arc<Gpu>, bytes: usize, usage: BufferUsages) -> Result<Self> {
        Ok(Self::new(gpu, Allocation::new(gpu, bytes, usage)?, Weak::new()))
    }

    /// The buffer behind a tensor, if that is on `gpu`.
    pub fn of<'a>(tensor: &'a Tensor, gpu: &Arc<Gpu>) -> Option<&'a Self> {
        let memory: &dyn Any = &**tensor.device_memory()?;
        memory.downcast_ref().filter(|buffer: &&Self| Arc::ptr_eq(&buffer.gpu, gpu))
    }

    pub fn allocation(&self) -> &Allocation {
        self.allocation.as_ref().expect("only `drop` takes it")
    }

    pub fn belongs_to(&self, pool: &Arc<Pool>) -> bool {
        self.home.as_ptr() == Arc::as_ptr(pool)
    }

    /// Keeps it from being used again.
    pub fn spoil(&mut self) {
        self.home = Weak::new();
    }

    pub fn settle(&self) {
        self.is_settled.store(true, Relaxed);
    }

    /// Has the queue write `bytes` before the next work that is submitted.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let (Gpu { queue, .. }, buffer) = (&*self.gpu, &self.allocation().buffer);
        let (words, rest) = bytes.as_chunks::<4>();
        let mut last = [0; 4];
        last[..rest.len()].copy_from_slice(rest);
        self.settle();
        self.gpu.checked(|| {
            queue.write_buffer(buffer, 0, words.as_flattened());
            if !rest.is_empty() {
                queue.write_buffer(buffer, size_of_val(words) as u64, &last);
            }
        })
    }

    pub fn into_tensor(self, dtype: DType, shape: &Shape) -> Result<Tensor> {
        Ok(Tensor::on_device(dtype, shape, Arc::new(self))?)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let (Some(allocation), Some(pool)) = (self.allocation.take(), self.home.upgrade()) {
            let Stock { free, now } = &mut *locked(&pool.state);
            free.insert((allocation.buffer.size(), allocation.number), (allocation, *now));
        }
    }
}

impl DeviceMemory for Buffer {
    fn read(&self, bytes: &mut [u8]) -> tenrun_tensor::Result<()> {
        let outcome = match self.is_settled.load(Relaxed) {
            true => crate::session::read_now(self, bytes),
            false => {
                Err(Error::new(ErrorKind::Internal, "a tensor was read before it was computed"))
            }
        };
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Timeout => tenrun_tensor::Error::Timeout,
            ErrorKind::Cancelled => tenrun_tensor::Error::Cancelled,
            _ => tenrun_tensor::Error::Device(error.to_string()),
        })
    }
}

pub fn byte_len(tensor: &Tensor) -> usize {
    tensor.len() * tensor.dtype().size().unwrap_or(0)
}
