//! Proved kernels on NVIDIA GPUs.

#[allow(missing_docs, reason = "reachable only through `internal`")]
mod bench;
mod device;
mod error;
pub mod gemm;
mod print;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod runtime;

pub use device::{Device, Inputs, Number, Outputs};
pub use error::Error;
use warpmap_sim::{Kernel, internal::program};
pub use {cudarc, float8, half, ndarray};

/// A kernel as CUDA C++ that needs no headers: the very text that is compiled when it runs.
///
/// The function is named after the kernel, with `_kernel` added. It takes the kernel's tensor maps, tensors, extents and
/// scalars, in that order.
pub fn cuda_source(kernel: &Kernel) -> String {
    let mut unit = print::Unit::default();
    unit.add(program(kernel));
    unit.to_string()
}

/// What the other warpmap crates need. It is outside the API promise.
#[doc(hidden)]
pub mod internal {
    use warpmap_sim::Verified;

    use crate::{Device, Error};
    pub use crate::{bench::*, gemm::internal::*, runtime::*};

    /// Runs a plan on the bytes of each of its buffers, gaps included.
    pub fn execute(device: &Device, plan: &Verified, buffers: &mut [Vec<u8>], scalars: &[f32]) -> Result<(), Error> {
        device.execute(plan, buffers, scalars)
    }
}
