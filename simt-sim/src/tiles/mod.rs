//! Kernels in tiles: teams of warps, rings of stages, register tiles, and lists of work.
//!
//! Addresses, parities, byte counts and arrival counts are derived from layouts. This layer only calls the
//! [`Builder`](crate::Builder), so it adds nothing to what a proof trusts, and the two can be mixed freely.

mod accumulator;
mod baton;
mod cluster;
mod cluster_sum;
mod cursor;
mod digits;
mod duty;
mod fragments;
mod members;
mod multistage;
mod reduce;
mod register_tile;
mod ring;
mod shared_tile;
mod store_path;
mod team;
mod warp_mma;
mod wgmma;
mod work;

pub use accumulator::Accumulator;
pub use baton::Baton;
pub use cluster::Cluster;
pub use cluster_sum::ClusterSum;
pub use fragments::Fragments;
pub use multistage::Multistage;
pub use register_tile::RegisterTile;
pub use ring::{Ring, RingBuilder, Slot};
pub use shared_tile::SharedTile;
pub use store_path::{Route, StorePath};
pub use team::{Role, Team};
pub use warp_mma::{OperandBuffers, WarpMma};
pub use wgmma::{LeftOperand, Wgmma};
pub use work::{Fixup, Job, Raster, Work, WorkBuilder};
