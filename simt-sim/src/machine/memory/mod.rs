//! Shared and global memory, and the shadow that finds races in both.

mod geometry;
mod global;
mod overlay;
mod shadow;
mod shared;
mod sweep;

use geometry::Geometry;
pub use global::{Global, Toucher};
pub use overlay::{Overlay, Pages, Trouble};
pub use shadow::Shadow;
pub use shared::Shared;
pub use sweep::{Clash, Sweep};
