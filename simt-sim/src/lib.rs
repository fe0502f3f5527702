//! Kernels as values, and the simulator that proves them.
#![forbid(unsafe_code)]

#[allow(missing_docs, reason = "reachable only through `internal`")]
mod ir;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod plan;

pub use ir::{Eviction, Kernel, Reach};
pub use plan::{PlanError, Target};

/// What the other warpmap crates need. It is outside the API promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::{ir::*, plan::*};

    pub fn program(kernel: &Kernel) -> &Program {
        &kernel.0
    }

    /// A kernel that no builder has checked.
    pub fn kernel(program: Program) -> Kernel {
        Kernel(program.into())
    }
}
