//! `OrtAllocator` and `OrtMemoryInfo`. All values are in the host's memory, also where a GPU runs the model.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::ptr::{self, NonNull};

use super::calls::{New, Out};
use crate::array::{Array, Room, Text};
use crate::failure::{Code, Result, ensure, invalid, unsupported};

const CACHE_LINE: usize = 64;
const CPU_DEVICE: i32 = 0;
const GPU_DEVICE: i32 = 1;

#[derive(PartialEq)]
pub struct MemoryInfo {
    name: Cow<'static, CStr>,
    id: i32,
    allocator_kind: i32,
    memory_kind: i32,
    device_kind: i32,
    vendor: u32,
}

pub static HOST: MemoryInfo = MemoryInfo::host(0, 0);

impl MemoryInfo {
    const fn host(allocator_kind: i32, memory_kind: i32) -> Self {
        let name = Cow::Borrowed(c"Cpu");
        Self { name, id: 0, allocator_kind, memory_kind, device_kind: CPU_DEVICE, vendor: 0 }
    }

    pub fn ensure_host(&self) -> Result {
        match self.device_kind {
            CPU_DEVICE => Ok(()),
            _ => Err(unsupported(format_args!("values in the memory of {:?}", self.name))),
        }
    }
}

/// The start of `OrtAllocator`, which callers may implement too.
#[repr(C)]
pub struct Allocator {
    version: u32,
    allocate: Option<unsafe extern "C" fn(*const Self, usize) -> *mut u8>,
    free: Option<unsafe extern "C" fn(*const Self, *mut u8)>,
    info: Option<unsafe extern "C" fn(*const Self) -> *const MemoryInfo>,
}

/// Later versions have further functions. Those may be null, except that for reserving.
#[repr(C)]
struct OwnAllocator(
    Allocator,
    unsafe extern "C" fn(*const Allocator, usize) -> *mut u8,
    [usize; 8],
);

static DEFAULT: OwnAllocator = OwnAllocator(
    Allocator {
        version: super::NEWEST_VERSION,
        allocate: Some(allocate),
        free: Some(free),
        info: Some(info),
    },
    allocate,
    [0; 8],
);

/// It is the C library's memory, since programs give ONNX Runtime's to `free` and get away with it.
extern "C" fn allocate(_: *const Allocator, len: usize) -> *mut u8 {
    let mut start: *mut libc::c_void = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and `start` may be written.
    unsafe {
        #[cfg(unix)]
        libc::posix_memalign(&raw mut start, CACHE_LINE, len);
        #[cfg(windows)]
        (&raw mut start).write(libc::aligned_malloc(len, CACHE_LINE));
    }
    start.cast()
}

unsafe extern "C" fn free(_: *const Allocator, start: *mut u8) {
    // SAFETY: the header has callers give back only what `allocate` gave, or null.
    unsafe {
        #[cfg(unix)]
        libc::free(start.cast());
        #[cfg(windows)]
        libc::aligned_free(start.cast());
    }
}

extern "C" fn info(_: *const Allocator) -> *const MemoryInfo {
    &HOST
}

/// A pointer to an allocator. A caller's has data of its own after the functions, so no reference may stand for it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct AllocatorHandle(NonNull<Allocator>);

impl AllocatorHandle {
    fn own() -> Self {
        Self(NonNull::from(&DEFAULT).cast())
    }

    fn functions(&self) -> &Allocator {
        // SAFETY: the header has an allocator outlive the calls and the values that use it.
        unsafe { self.0.as_ref() }
    }

    /// Null for no bytes.
    pub fn allocate(self, len: usize) -> Result<*mut u8> {
        let allocate =
            self.functions().allocate.ok_or_else(|| invalid("the allocator has no Alloc"))?;
        if len == 0 {
            return Ok(ptr::null_mut());
        }
        // SAFETY: an allocator's function takes the allocator.
        let start = NonNull::new(unsafe { allocate(self.0.as_ptr(), len) });
        Ok(start
            .ok_or_else(|| Code::FAIL.because(format_args!("cannot allocate {len} bytes")))?
            .as_ptr())
    }

    /// # Safety
    /// The memory must be this allocator's, or null, and must not be used again.
    pub unsafe fn free(self, start: *mut u8) {
        if let Some(free) = self.functions().free.filter(|_| !start.is_null()) {
            // SAFETY: an allocator's function takes the allocator, and the caller vouches for the memory.
            unsafe { free(self.0.as_ptr(), start) };
        }
    }

    pub fn info(self) -> Result<*const MemoryInfo> {
        let info = self.functions().info.ok_or_else(|| invalid("the allocator has no Info"))?;
        // SAFETY: an allocator's function takes the allocator.
        Ok(unsafe { info(self.0.as_ptr()) })
    }

    pub fn ensure_host(self) -> Result {
        // SAFETY: a description comes from this library, and lasts as long as its allocator.
        unsafe { self.info()?.as_ref() }.map_or(Ok(()), MemoryInfo::ensure_host)
    }

    /// An array that the caller will free. It is null if there are no values.
    pub fn give<T>(self, values: Vec<T>) -> Result<*mut T> {
        let start = self.allocate(size_of_val(&values[..]))?.cast::<T>();
        // SAFETY: there is room for each value.
        values
            .into_iter()
            .enumerate()
            .for_each(|(at, it)| unsafe { start.add(at).write_unaligned(it) });
        Ok(start)
    }

    pub fn give_text(self, text: &str) -> Result<*mut u8> {
        self.give(crate::failure::c_string(text).into_bytes_with_nul())
    }
}

pub fn GetAllocatorWithDefaultOptions(out: Out<AllocatorHandle>) -> Result {
    out.set(AllocatorHandle::own())
}

/// Each session's allocator is the default one, so releasing it does nothing.
pub fn CreateAllocator(_session: &(), info: &MemoryInfo, out: Out<AllocatorHandle>) -> Result {
    info.ensure_host()?;
    out.set(AllocatorHandle::own())
}

pub fn GetSharedAllocator(
    _environment: &(),
    info: &MemoryInfo,
    out: Out<Option<AllocatorHandle>>,
) -> Result {
    out.set(info.ensure_host().ok().map(|()| AllocatorHandle::own()))
}

pub fn AllocatorAlloc(allocator: AllocatorHandle, len: usize, out: Out<*mut u8>) -> Result {
    out.set(allocator.allocate(len)?)
}

pub fn AllocatorFree(allocator: AllocatorHandle, start: *mut u8) -> Result {
    // SAFETY: the header has callers give back only what this allocator gave, and once.
    unsafe { allocator.free(start) };
    Ok(())
}

pub fn AllocatorGetInfo(allocator: AllocatorHandle, out: Out<*const MemoryInfo>) -> Result {
    out.set(allocator.info()?)
}

pub fn CreateCpuMemoryInfo(allocator_kind: i32, memory_kind: i32, out: New<MemoryInfo>) -> Result {
    out.set(MemoryInfo::host(allocator_kind, memory_kind).into())
}

/// Memory that is pinned for a device is still the host's.
pub fn CreateMemoryInfo(
    name: Text,
    allocator_kind: i32,
    id: i32,
    memory_kind: i32,
    out: New<MemoryInfo>,
) -> Result {
    let is_host = name.str()? == "Cpu" || name.str()?.ends_with("Pinned");
    let (name, device_kind) =
        (CString::from(name.c_str()?).into(), if is_host { CPU_DEVICE } else { GPU_DEVICE });
    out.set(MemoryInfo { name, id, allocator_kind, memory_kind, device_kind, vendor: 0 }.into())
}

#[expect(clippy::too_many_arguments, reason = "the header has them")]
pub fn CreateMemoryInfo_V2(
    name: Text,
    device_kind: i32,
    vendor: u32,
    id: i32,
    device_memory_kind: i32,
    alignment: usize,
    allocator_kind: i32,
    out: New<MemoryInfo>,
) -> Result {
    ensure!(alignment <= CACHE_LINE, "tenrun aligns memory to {CACHE_LINE} bytes, not {alignment}");
    let (name, memory_kind) =
        (CString::from(name.c_str()?).into(), -i32::from(device_memory_kind != 0));
    out.set(MemoryInfo { name, id, allocator_kind, memory_kind, device_kind, vendor }.into())
}

pub fn CompareMemoryInfo(first: &MemoryInfo, second: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(if first == second { 0 } else { -1 })
}

pub fn MemoryInfoGetName(info: &MemoryInfo, out: Out<*const c_char>) -> Result {
    out.set(info.name.as_ptr())
}

pub fn MemoryInfoGetId(info: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(info.id)
}

pub fn MemoryInfoGetMemType(info: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(info.memory_kind)
}

pub fn MemoryInfoGetType(info: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(info.allocator_kind)
}

pub fn MemoryInfoGetDeviceType(info: &MemoryInfo, out: Out<i32>) {
    _ = out.set(info.device_kind);
}

pub fn MemoryInfoGetVendorId(info: &MemoryInfo) -> u32 {
    info.vendor
}

/// Where each input or output of a session is.
pub fn all_on_host(_session: &(), infos: Room<&MemoryInfo>, count: usize) -> Result {
    // SAFETY: the header has room for `count`.
    unsafe { infos.fill(count, std::iter::repeat(&HOST)) }
}

/// tenrun has no arena, so its settings are not kept. The handle is only something that is not null.
pub fn CreateArenaCfg(_: usize, _: i32, _: i32, _: i32, out: Out<&MemoryInfo>) -> Result {
    out.set(&HOST)
}

pub fn CreateArenaCfgV2(
    _keys: Array<Text>,
    _values: Array<usize>,
    _: usize,
    out: Out<&MemoryInfo>,
) -> Result {
    out.set(&HOST)
}
