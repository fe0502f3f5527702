//! How hardware instructions meet a layout: banks, sectors, and what Hopper can address.

pub(crate) mod banks;
mod error;
mod hopper;
mod op;
mod tile;
mod warp;

pub use banks::Cost;
pub use error::AccessError;
pub use hopper::{Major, MatrixDescriptor, SwizzleMode, TmaBox};
pub use op::{Op, OpKind, UnknownOp};
pub use warp::{Collision, Misaligned, Phase, WarpAccess};
