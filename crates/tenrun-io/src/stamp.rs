//! What tells, without reading a file, that it is the same as before.

use std::fs::Metadata;
use std::sync::Arc;

/// A file's identity, size and times. No two contents ever have the same.
pub(crate) type Stamp = Arc<str>;

/// It rests on the time of the last change, which no program can set back. `None` where that time
/// cannot be relied on.
#[cfg(unix)]
pub(crate) fn stamp_of(file: &Metadata) -> Option<Stamp> {
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, UNIX_EPOCH};

    /// A second change within one tick of the system's clock would leave the time as it is.
    const SETTLED_AFTER: Duration = Duration::from_millis(100);
    let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    // A file system with round times is coarse, or is an image whose times were made up.
    let is_fine = !changed.subsec_nanos().is_multiple_of(1_000_000);
    let is_settled = UNIX_EPOCH.checked_add(changed)?.elapsed().ok()? > SETTLED_AFTER;
    let (device, inode, len) = (file.dev(), file.ino(), file.len());
    let modified = (file.mtime(), file.mtime_nsec());
    (is_fine && is_settled)
        .then(|| format!("{device} {inode} {len} {modified:?} {changed:?}").into())
}

#[cfg(not(unix))]
pub(crate) fn stamp_of(_: &Metadata) -> Option<Stamp> {
    None
}
