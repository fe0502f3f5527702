//! Proved kernels on NVIDIA GPUs.

pub mod gemm;

/// What the other warpmap crates need. It is outside the API promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::gemm::storage::Matrix;
}
