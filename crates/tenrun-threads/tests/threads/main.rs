//! The pool under load, panics, stops and forks.

// An emulator cannot start threads in a forked child.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod fork;
mod pool;
