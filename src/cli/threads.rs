//! The threads that proofs run on.

use std::{env, thread};

use rayon::ThreadPoolBuilder;

use super::Failure;

/// glibc reserves 64 MiB of addresses for each thread's heap. This leaves three quarters of a cap for the work.
const ADDRESSES_PER_THREAD: u64 = 256 << 20;

/// Starts one thread for each core, or fewer if they would use up what `ulimit -v` allows.
pub fn start() -> Result<(), Failure> {
    let asked = env::var("RAYON_NUM_THREADS").ok().and_then(|number| number.parse().ok());
    let wanted = asked.or(thread::available_parallelism().ok()).map_or(1, usize::from);
    let affordable = address_space().map_or(usize::MAX, |bytes| (bytes / ADDRESSES_PER_THREAD).max(1) as usize);
    let pool = ThreadPoolBuilder::new().num_threads(wanted.min(affordable)).build_global();
    pool.map_err(|error| {
        Failure::Missing(format!("cannot start threads: {error}; ask for fewer with RAYON_NUM_THREADS"))
    })
}

#[cfg(target_os = "linux")]
fn address_space() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

#[cfg(not(target_os = "linux"))]
fn address_space() -> Option<u64> {
    None
}
