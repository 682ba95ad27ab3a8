//! Cargo ignores a library's own profile, so a user's debug build gets these kernels unoptimized.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const WARNING: &str = "\
warning: tenrun's kernels were built without optimization, which makes models hundreds of times slower.
Build with --release, or add this to the Cargo.toml at the root of your workspace:

[profile.dev.package]
tenrun-kernels = { opt-level = 3, debug-assertions = false }
";

/// Says so on standard error, once, if the kernels were built without optimization.
pub fn warn_if_unoptimized() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if cfg!(unoptimized) && !HAS_WARNED.swap(true, Relaxed) {
        // `tracing` would not reach a newcomer, and `eprintln!` panics if the stream is closed.
        _ = writeln!(io::stderr(), "{WARNING}");
    }
}
