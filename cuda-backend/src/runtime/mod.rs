//! Compiles, loads and launches plans.

mod addresses;
mod cache;
mod compile;
mod counters;
mod early_start;
mod function;
mod gpu;
pub mod libraries;
mod loaded;
mod nvrtc;
mod resident;
mod rows;
mod staging;
mod tensor_map;

pub use addresses::{Region, WORKSPACE_ALIGNMENT, Workspace};
pub use cache::{Cache, Key};
pub use compile::{Cubin, compile};
pub use function::{Function, Geometry, PORTABLE_CLUSTER, starting_registers, wants_largest_carveout};
pub use gpu::{allocate, allocate_zeros, card_of, open, target_of};
pub use loaded::LoadedPlan;
pub use nvrtc::Nvrtc;
pub use rows::Rows;
pub use staging::{execute, run_staged};
pub use tensor_map::MapArguments;
