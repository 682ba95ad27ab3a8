//! A WebGPU device.

use tenrun_gpu::GpuBackend;
use wasm_bindgen::prelude::*;

use crate::task::Task;

#[wasm_bindgen]
pub struct Gpu(GpuBackend);

impl Gpu {
    pub fn backend(&self) -> GpuBackend {
        self.0.clone()
    }
}

#[wasm_bindgen]
impl Gpu {
    /// Gives a `Gpu`.
    pub fn request() -> Task {
        Task::new(async { Ok(Self(GpuBackend::request(None, Default::default()).await?)) })
    }

    /// The browser would keep its memory until a garbage collection.
    pub fn destroy(&self) {
        self.0.lose();
    }
}
