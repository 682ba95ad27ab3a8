//! One opened adapter, with what all models on it share: compiled kernels, and their timings.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};

use tenrun_graph::{Error, ErrorKind, Result};
use wgpu::{ErrorFilter, Features};

use crate::adapters::{Adapter, describe};
use crate::session::Class;
use crate::shader::{Pipeline, Recipe};

/// Positions in a tensor are 32-bit numbers, some of them signed.
const MOST_BOUND_BYTES: u64 = 1 << 30 | 1 << 29;

/// Departures from what an adapter would get, so that tests reach every form of each kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Uses this variant of each kernel, counted round, in place of the fastest.
    pub variant: Option<usize>,
    /// Keeps to the features and limits that every adapter has.
    pub is_baseline: bool,
    /// Lowers the size of the largest buffer that a shader can take.
    pub most_bound_bytes: Option<u64>,
    /// Lowers the cost of the work that is submitted at a time.
    pub piece_cost: Option<u64>,
}

pub struct Gpu {
    pub adapter: Adapter,
    pub settings: Settings,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    pub has_subgroups: bool,
    /// Whether subgroups of 32 threads multiply 8×8 matrices of `f32`.
    pub has_matrices: bool,
    /// The cost of the work that is submitted at a time: some tens of milliseconds on a slow GPU.
    pub piece_cost: u64,
    pipelines: Mutex<HashMap<Recipe, Arc<Pipeline>>>,
    fastest: Mutex<HashMap<Class, usize>>,
    /// Set once the device is of no more use.
    failure: Arc<OnceLock<String>>,
    #[cfg(unix)]
    process: u32,
}

impl Gpu {
    pub async fn open(adapter: &wgpu::Adapter, settings: Settings) -> Result<Self> {
        let (info, has) =
            (adapter.get_info(), |it| adapter.features().contains(it) && !settings.is_baseline);
        let is_software = info.device_type == wgpu::DeviceType::Cpu;
        // A group of 64 threads must be made of whole subgroups.
        let has_subgroups = has(Features::SUBGROUP) && info.subgroup_max_size <= 64;
        let is_float_8x8 = |it: &wgpu::CooperativeMatrixProperties| {
            let types = [it.ab_type, it.cr_type];
            [it.m_size, it.n_size, it.k_size] == [8; 3]
                && types == [wgpu::CooperativeScalarType::F32; 2]
        };
        // The software driver lists only `f16` matrices, but multiplies these too, which tests rely on.
        let is_emulated = is_software && settings.variant.is_some();
        // The kernel needs four subgroups in 128 threads. Metal gives only a loose bound; Apple's have 32.
        let has_matrices = has_subgroups
            && (info.subgroup_max_size <= 32 || info.name.starts_with("Apple"))
            && has(Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
            && (is_emulated || adapter.cooperative_matrix_properties().iter().any(is_float_8x8));
        let mut description = wgpu::DeviceDescriptor::default();
        description.required_features.set(Features::SUBGROUP, has_subgroups);
        description.required_features.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, has_matrices);
        if !settings.is_baseline {
            description.required_limits = adapter.limits();
        }
        if has_matrices {
            description.experimental_features = experimental_features();
        }
        let mut limits = description.required_limits.clone();
        limits.max_storage_buffer_binding_size = (limits.max_storage_buffer_binding_size)
            .min(limits.max_buffer_size)
            .min(settings.most_bound_bytes.unwrap_or(MOST_BOUND_BYTES));
        let (device, queue) = adapter.request_device(&description).await.map_err(|cause| {
            Error::new(ErrorKind::Device, format_args!("cannot open {}: {cause}", info.name))
        })?;

        let failure = Arc::<OnceLock<String>>::default();
        let (lost, failed) = (failure.clone(), failure.clone());
        device.set_device_lost_callback(move |_, why| _ = lost.set(format!("was lost. {why}")));
        // wgpu would panic.
        device
            .on_uncaptured_error(Arc::new(move |error| _ = failed.set(format!("failed: {error}"))));
        Ok(Self {
            adapter: describe(adapter),
            piece_cost: settings.piece_cost.unwrap_or(if is_software { 1 << 28 } else { 1 << 34 }),
            settings,
            device,
            queue,
            limits,
            has_subgroups,
            has_matrices,
            pipelines: Mutex::default(),
            fastest: Mutex::default(),
            failure,
            #[cfg(unix)]
            process: std::process::id(),
        })
    }

    /// Fails if the device can no longer be used.
    pub fn check(&self) -> Result<()> {
        match self.failure.get() {
            _ if self.is_inherited() => Err(self.error("cannot be used after a fork")),
            Some(failure) => {
                Err(self.error(format_args!("{}; load the model again", failure.trim())))
            }
            None => Ok(()),
        }
    }

    /// Whether this is a forked child, which has none of the driver's threads.
    pub fn is_inherited(&self) -> bool {
        #[cfg(unix)]
        return self.process != std::process::id();
        #[cfg(not(unix))]
        false
    }

    pub fn error(&self, what: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Device, format_args!("the GPU {} {what}", self.adapter.name))
    }

    /// Runs calls of wgpu, whose errors would otherwise arrive elsewhere.
    pub fn checked<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        // A browser answers later, and its errors reach `failure` instead.
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let scopes = (!cfg!(target_family = "wasm"))
            .then(|| filters.map(|it| self.device.push_error_scope(it)));
        let (result, mut first) = (work(), None);
        for scope in scopes.into_iter().flatten().rev() {
            if let Poll::Ready(error) =
                pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop()))
            {
                first = first.or(error);
            }
        }
        self.check()?;
        match first {
            None => Ok(result),
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::new(
                ErrorKind::Limit,
                format_args!("the GPU {} is out of memory", self.adapter.name),
            )),
            Some(error) => Err(self.error(format_args!("failed: {error}"))),
        }
    }

    /// The compiled kernel, and whether it is new.
    pub fn pipeline(&self, recipe: &Recipe) -> Result<(Arc<Pipeline>, bool)> {
        if let Some(pipeline) = locked(&self.pipelines).get(recipe) {
            return Ok((pipeline.clone(), false));
        }
        let compiled = Arc::new(self.checked(|| Pipeline::new(&self.device, recipe))?);
        Ok((locked(&self.pipelines).entry(recipe.clone()).or_insert(compiled).clone(), true))
    }

    /// For each class of work that has been timed, the position of its fastest variant.
    pub fn fastest(&self) -> MutexGuard<'_, HashMap<Class, usize>> {
        locked(&self.fastest)
    }

    /// The bytes in the largest buffer that a shader can take.
    pub fn most_bound_bytes(&self) -> usize {
        self.limits.max_storage_buffer_binding_size as usize
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Closing would wait for the driver's threads.
        if self.is_inherited() {
            std::mem::forget((self.device.clone(), self.queue.clone()));
        }
    }
}

#[allow(unsafe_code, reason = "wgpu asks for this token")]
fn experimental_features() -> wgpu::ExperimentalFeatures {
    // SAFETY: only cooperative matrices are asked for, and they touch only a group's own memory.
    unsafe { wgpu::ExperimentalFeatures::enabled() }
}

/// Nothing here is left half changed by a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
