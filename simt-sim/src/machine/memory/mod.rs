//! Shared and global memory, and the shadow that finds races in both.

mod geometry;
mod global;
mod history;
mod overlay;
mod shadow;
mod shared;
mod store;
mod sweep;
#[cfg(test)]
mod tests;

use geometry::Geometry;
pub use global::{Global, Toucher};
pub use overlay::{Overlay, Span, Trouble};
pub use shadow::Shadow;
pub use shared::{CHUNK, Shared};
pub use store::PAGE;
pub use sweep::{Clash, Sweep};
