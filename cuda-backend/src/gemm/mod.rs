//! Matrix products: describe one as a [`Problem`], and the planner picks a kernel and proves it.

mod emit;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod host;
mod problem;
mod shape;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod storage;

pub use problem::{Activation, Problem, ProblemBuilder, ProblemError};
pub use shape::Shape;
pub use storage::{Order, Storage};

pub(crate) use {internal::*, problem::Addend};

pub(crate) mod internal {
    pub use super::{emit::emit, host::*, storage::Matrix};
}
