//! Layouts, swizzles and thread maps as values.
#![forbid(unsafe_code)]

pub mod access;
mod constants;
mod element;
mod error;
mod integer;
#[doc(hidden)]
pub mod internal;
mod layout;
pub mod limits;
mod map;
mod nested;
mod notation;
mod query;
mod swizzle;

pub use constants::Constants;
pub use element::{Element, UnknownElement};
pub use error::LayoutError;
pub use layout::{Axis, Layout};
pub use map::{Axes, Coverage, ThreadMap, Touch};
pub use nested::{IntTuple, Nested};
pub use notation::ParseError;
pub use swizzle::Swizzle;
