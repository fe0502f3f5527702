//! Matrix products: describe one as a [`Problem`], and the planner picks a kernel and proves it.

mod emit;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod host;
mod kernels;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod planner;
mod problem;
mod shape;
#[allow(missing_docs, reason = "reachable only through `internal`")]
mod storage;

pub use planner::{Family, Options};
pub use problem::{Activation, Problem, ProblemBuilder, ProblemError};
pub use shape::Shape;
pub use storage::{Order, Storage};

pub(crate) use {internal::*, problem::Addend};

pub(crate) mod internal {
    pub use super::{
        emit::emit,
        host::*,
        planner::{Candidate, candidates},
        storage::Matrix,
    };
}
