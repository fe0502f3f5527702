//! The cells of shared and global memory.

mod geometry;
mod global;
mod layer;
mod overlay;
mod shared;
mod store;
#[cfg(test)]
mod tests;

pub use global::{Global, Writer, Writes, address, spot};
pub use overlay::{FirstArrival, Outside, Overlay};
pub use shared::{CHUNK, OperandRows, Rows, Shared};
pub use store::PAGE;
