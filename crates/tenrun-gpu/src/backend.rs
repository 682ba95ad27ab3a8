//! The seam to the rest of tenrun.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use tenrun_graph::backend::{Backend, Bound, Pass, Session, Stage, WeightStore};
use tenrun_graph::ir::{Node, Place, Values};
use tenrun_graph::{Error, ErrorKind, Result, unsupported};

use crate::adapters::choose;
use crate::bound::OnGpu;
use crate::device::{Gpu, Settings, locked};
use crate::session::GpuSession;
use crate::{kernels, passes};

/// The adapters that some model is using. Models share compiled kernels, timings and tensors.
static OPEN: Mutex<Vec<(Option<String>, Weak<Gpu>)>> = Mutex::new(Vec::new());

/// A GPU's back end.
#[derive(Clone)]
pub struct GpuBackend(Arc<Gpu>);

impl GpuBackend {
    /// The best adapter, or the one whose position or name is `choice`.
    pub fn open(choice: Option<&str>) -> Result<Self> {
        if cfg!(target_family = "wasm") {
            return Err(unsupported!("a browser cannot wait for the GPU"));
        }
        // Two threads that load at once should end up with one device.
        let mut open = locked(&OPEN);
        let gpus = Vec::from_iter(
            open.iter().filter_map(|(choice, gpu)| Some((choice.clone(), gpu.upgrade()?))),
        );
        if gpus.iter().any(|(_, gpu)| gpu.is_inherited()) {
            return Err(Error::new(
                ErrorKind::Device,
                "a process that was forked with a GPU in use cannot use one",
            ));
        }
        open.retain(|(_, gpu)| gpu.strong_count() > 0);
        let mut sound = gpus.into_iter().filter(|(_, gpu)| gpu.check().is_ok());
        if let Some((_, gpu)) = sound.find(|(own, _)| own.as_deref() == choice) {
            return Ok(Self(gpu));
        }
        let backend = pollster::block_on(Self::request(choice, Settings::default()))?;
        open.push((choice.map(String::from), Arc::downgrade(&backend.0)));
        Ok(backend)
    }

    /// [`open`](Self::open) without blocking, and without sharing the device.
    pub async fn request(choice: Option<&str>, settings: Settings) -> Result<Self> {
        let adapter = choose(choice).await?;
        Ok(Self(Arc::new(Gpu::open(&adapter, settings).await?)))
    }

    /// Loses the device and frees its memory, as a driver's reset would.
    pub fn lose(&self) {
        self.0.device.destroy();
    }
}

impl fmt::Debug for GpuBackend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("GpuBackend").field(&self.name()).finish()
    }
}

impl Backend for GpuBackend {
    fn name(&self) -> &str {
        &self.0.adapter.name
    }

    fn refusal(&self, node: &Node, values: &Values) -> Option<String> {
        kernels::choose(&self.0, node, values).err().map(|refusal| refusal.0)
    }

    fn place_of_input(&self, node: &Node, input: usize, values: &Values) -> Option<Place> {
        let is_read_by_host = match node.downcast::<OnGpu>() {
            Some(bound) => bound.kernel.host_inputs().contains(&input),
            None => kernels::choose(&self.0, node, values)
                .is_ok_and(|it| it.host_inputs().contains(&input)),
        };
        let is_immediate = values[node.inputs[input]].fact.element_count() == 1.into();
        if is_read_by_host { Some(Place::Host) } else { (!is_immediate).then_some(Place::Device) }
    }

    fn passes(&self, stage: Stage) -> &[(&'static str, Pass)] {
        match stage {
            Stage::BeforeFolding => &[("form integer layers", passes::form_integer_layers)],
            Stage::AfterFusion => &[
                ("fuse integer epilogues", passes::fuse_integer_epilogues),
                ("read float16 caches as they are", tenrun_optimize::keep_caches_narrow),
                ("join formulas", passes::join_formulas),
            ],
        }
    }

    fn bind(&self, node: &Node, values: &Values, weights: &WeightStore) -> Result<Option<Bound>> {
        OnGpu::bind(&self.0, node, values, weights).map(Some)
    }

    fn session(&self) -> Option<Box<dyn Session>> {
        Some(Box::new(GpuSession::new(self.0.clone())))
    }
}
