//! Layouts, swizzles and thread maps as values.
#![forbid(unsafe_code)]

pub mod access;
mod element;

pub use element::{Element, UnknownElement};
