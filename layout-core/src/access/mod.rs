//! How hardware instructions meet a layout: banks, sectors, and what Hopper can address.

pub(crate) mod banks;
mod op;
mod warp;

pub use banks::{Cost, sectors, wavefronts};
pub use op::{Op, OpKind, UnknownOp};
pub use warp::{Collision, Misaligned, Phase, WarpAccess};
