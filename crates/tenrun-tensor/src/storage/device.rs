//! Elements in a device's memory, which come to the host only when someone reads them.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::Storage;
use crate::{DType, Result};

/// A back end's buffer. For tenrun's own back ends.
#[doc(hidden)]
pub trait DeviceMemory: Any + Send + Sync {
    /// Waits for the device, and fills `bytes` from the start of the buffer.
    fn read(&self, bytes: &mut [u8]) -> Result<()>;
}

pub(crate) struct OnDevice {
    pub memory: Arc<dyn DeviceMemory>,
    len: usize,
    copy: OnceLock<Box<Storage>>,
}

impl OnDevice {
    pub(crate) fn new(memory: Arc<dyn DeviceMemory>, len: usize) -> Self {
        Self { memory, len, copy: OnceLock::new() }
    }

    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        if let Some(copy) = self.copy.get() {
            return copy.bytes(self.len);
        }
        let mut copy = Storage::zeroed(DType::U8, self.len)?;
        self.memory.read(copy.bytes_mut())?;
        self.copy.get_or_init(|| copy.into()).bytes(self.len)
    }
}
