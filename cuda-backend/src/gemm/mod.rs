//! Matrix products: describe one as a [`Problem`], and the planner picks a kernel and proves it.

mod problem;
mod shape;
#[allow(missing_docs, reason = "reachable only through `internal`")]
pub(crate) mod storage;

pub use problem::{Activation, Problem, ProblemBuilder, ProblemError};
pub use shape::Shape;
pub use storage::{Order, Storage};

use storage::Matrix;
