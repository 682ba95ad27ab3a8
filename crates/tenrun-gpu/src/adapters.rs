//! Finds the GPUs, and chooses one.

use tenrun_graph::{Error, ErrorKind, Result};
use wgpu::DeviceType;

/// A GPU, as one graphics interface shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adapter {
    /// What its driver calls it.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `software` or `other`.
    pub kind: &'static str,
    /// `vulkan`, `metal`, `dx12` or `webgpu`.
    pub interface: &'static str,
    /// The driver, with its version.
    pub driver: String,
}

/// The adapters of this machine, the best first.
#[cfg(not(target_family = "wasm"))]
pub fn adapters() -> Vec<Adapter> {
    pollster::block_on(all()).iter().map(describe).collect()
}

/// The adapter that `choice` names: by its position among the adapters, or by a part of its name.
pub(crate) async fn choose(choice: Option<&str>) -> Result<wgpu::Adapter> {
    let failure = |message: String| Error::new(ErrorKind::Device, message);
    let mut all = all().await;
    if all.is_empty() {
        return Err(failure(
            "no GPU was found; it needs a driver for Vulkan, Metal or DirectX 12".into(),
        ));
    }
    let names = Vec::from_iter(all.iter().map(|adapter| adapter.get_info().name));
    let choice = choice.unwrap_or("0");
    let by_name = || names.iter().position(|it| it.to_lowercase().contains(&choice.to_lowercase()));
    // A number that is too large for a position may be a model's, such as 4090.
    match choice
        .parse()
        .ok()
        .filter(|&at: &usize| at < all.len())
        .or_else(|| by_name().filter(|_| choice.len() > 2))
    {
        Some(position) => Ok(all.swap_remove(position)),
        None => {
            let listed =
                Vec::from_iter(names.iter().enumerate().map(|(at, it)| format!("{at}: {it}")));
            Err(failure(format!("no GPU is called {choice:?}; there are {}", listed.join(", "))))
        }
    }
}

async fn all() -> Vec<wgpu::Adapter> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let mut description = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    // Validation layers would be loaded into every debug build, and slow it tenfold.
    description.flags = wgpu::InstanceFlags::empty().with_env();
    let mut all = wgpu::Instance::new(description).enumerate_adapters(wgpu::Backends::all()).await;
    all.sort_by_key(|adapter| kind(adapter.get_info().device_type).0);
    all
}

pub(crate) fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let info = adapter.get_info();
    let driver = format!("{} {}", info.driver, info.driver_info).trim().into();
    Adapter {
        // A browser may keep the name to itself.
        name: if info.name.is_empty() { "WebGPU".into() } else { info.name },
        kind: kind(info.device_type).1,
        interface: info.backend.to_str(),
        driver,
    }
}

/// The rank, best first, and the name.
fn kind(kind: DeviceType) -> (u8, &'static str) {
    match kind {
        DeviceType::DiscreteGpu => (0, "discrete"),
        DeviceType::IntegratedGpu => (1, "integrated"),
        DeviceType::VirtualGpu => (2, "virtual"),
        DeviceType::Other => (3, "other"),
        DeviceType::Cpu => (4, "software"),
    }
}
