//! Where a model runs.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tenrun_graph::backend::Backend;
use tenrun_graph::invalid;

use crate::Result;

/// Where a model runs. As text it is `cpu`, `gpu`, or `gpu:` and an adapter, such as `gpu:1` or `gpu:nvidia`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU alone.
    #[default]
    Cpu,
    /// The best adapter, which may be a software one. What has no GPU kernel runs on the CPU.
    Gpu,
    /// The adapter at this position among `adapters()`, or the first whose name contains this.
    Adapter(String),
}

impl Device {
    pub(crate) fn open(&self) -> tenrun_graph::Result<Option<Arc<dyn Backend>>> {
        match self {
            Self::Cpu => Ok(None),
            Self::Gpu => open_gpu(None).map(Some),
            Self::Adapter(choice) => open_gpu(Some(choice)).map(Some),
        }
    }
}

#[cfg(feature = "gpu")]
fn open_gpu(choice: Option<&str>) -> tenrun_graph::Result<Arc<dyn Backend>> {
    Ok(Arc::new(tenrun_gpu::GpuBackend::open(choice)?))
}

#[cfg(not(feature = "gpu"))]
fn open_gpu(_: Option<&str>) -> tenrun_graph::Result<Arc<dyn Backend>> {
    Err(tenrun_graph::unsupported!("tenrun was built without the feature `gpu`"))
}

impl FromStr for Device {
    type Err = tenrun_runner::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, choice) = text.split_once(':').unwrap_or((text, ""));
        match (&kind.trim().to_lowercase()[..], choice.trim()) {
            ("cpu", "") => Ok(Self::Cpu),
            ("gpu", "") => Ok(Self::Gpu),
            ("gpu", choice) => Ok(Self::Adapter(choice.into())),
            _ => Err(invalid!(
                "{text:?} is not a device: give cpu, gpu, or gpu: and an adapter's number or name"
            )
            .into()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.write_str("cpu"),
            Self::Gpu => formatter.write_str("gpu"),
            Self::Adapter(choice) => write!(formatter, "gpu:{choice}"),
        }
    }
}
