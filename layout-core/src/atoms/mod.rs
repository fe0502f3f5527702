//! The layouts that instructions impose, and CuTe's ways of repeating them over threads.

mod matrix_copy;
mod mma;
mod shared;
mod tiled;

pub use matrix_copy::MatrixCopy;
pub use mma::{Mma, MmaOperand};
