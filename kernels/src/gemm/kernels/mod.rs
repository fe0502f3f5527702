//! The kernels of a GEMM, written in the same tiles that users have.
//!
//! Each is a function of a [`Signature`], which holds what is compiled in. Extents and strides are parameters.

mod block_scales;
mod claim;
mod factors;
pub mod finish;
mod inputs;
pub mod multistage;
mod output;
mod parameters;
mod pass;
mod reduction;
pub mod repack;
mod signature;
pub mod simt;
pub mod sm80;
pub mod sm90;
mod tiling;

pub use claim::claim;
pub use parameters::Argument;
pub use pass::{Pass, Release};
pub use reduction::PARTIALS;
pub use signature::{Form, Signature};
pub use tiling::{Grid, RASTER, Tiling};

/// The bytes of the widest access to memory, and so the alignment that `cp.async` and TMA need.
pub const VECTOR_BYTES: i64 = 16;

/// A line of L2.
pub const LINE_BYTES: i64 = 128;

/// The sums of e4m3 products are added into `f32` registers after at most this much of K, as tensor cores keep only
/// about 14 bits of them.
pub const PROMOTION_DEPTH: i64 = 128;

pub fn div_ceil(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

/// The largest power of two up to `limit` that divides `value`.
pub fn twos(value: i64, limit: i64) -> i64 {
    1 << (value | limit).trailing_zeros()
}
