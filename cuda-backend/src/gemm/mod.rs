//! Matrix products: describe one as a [`Problem`], and the planner picks a kernel and proves it.
//!
//! [`Device::gemm`](crate::Device::gemm) multiplies arrays in one call. [`Gemm`] plans once for device memory.

mod choice;
mod emit;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod host;
mod kernels;
mod launch;
mod operands;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod planner;
mod problem;
mod shape;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod storage;
#[cfg(test)]
mod tests;

pub use launch::Gemm;
pub use operands::{Operands, RawSlice};
pub use planner::{Family, Options};
pub use problem::{Activation, Problem, ProblemBuilder, ProblemError};
pub use shape::Shape;
pub use storage::{Order, Storage};

pub(crate) use {internal::*, problem::Addend};

pub(crate) mod internal {
    pub use super::{
        choice::*,
        emit::emit,
        host::*,
        planner::{Candidate, candidates},
        storage::Matrix,
    };
}
