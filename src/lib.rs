//! Describe which thread touches which element once, as a value. Look at it, prove it on a CPU, and run it on a GPU.

pub mod picture;

pub use warpmap_cuda::{Device, Error, Inputs, Number, Outputs, cuda_source, cudarc, gemm};
pub use warpmap_layout::*;
pub use warpmap_sim::*;
pub use {float8, half, ndarray};

/// Hides the modules of this name that the globs above would bring in.
#[doc(hidden)]
pub mod internal {}

#[cfg(doctest)]
#[doc = include_str!("../docs/gemm.md")]
mod gemm_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/kernels.md")]
mod kernels_manual {}
