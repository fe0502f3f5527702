//! Layouts, swizzles and thread maps as values.
#![forbid(unsafe_code)]

pub mod access;
mod algebra;
mod atoms;
mod constants;
mod cutlass;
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
#[cfg(feature = "proptest")]
mod testing;

pub use algebra::Tiler;
pub use atoms::{MatrixCopy, Mma, MmaOperand};
pub use constants::Constants;
pub use cutlass::{
    ConfigError, CutlassLayout, FragmentIterator, OutputMapBuilder, OutputTileShape, PitchLinear,
    PitchLinearMapBuilder, SimtPolicy, Storage, TileTraits,
};
pub use element::{Element, UnknownElement};
pub use error::LayoutError;
pub use layout::{Axis, BasisLayout, Layout, Slice};
pub use map::{Axes, Coverage, ThreadMap, Touch, VectorWidth};
pub use nested::{IntTuple, Nested};
pub use notation::{ParseError, Parsed, SwizzleUnit, Value, parse};
pub use swizzle::Swizzle;
#[cfg(feature = "proptest")]
pub use testing::{laws, strategies};
