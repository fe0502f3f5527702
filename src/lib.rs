//! Describe which thread touches which element once, as a value. Look at it, prove it on a CPU, and run it on a GPU.

pub mod picture;

pub use warpmap_layout::*;
