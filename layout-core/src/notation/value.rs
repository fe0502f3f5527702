//! Everything that an expression can mean.

use std::{fmt, str::FromStr};

use itertools::Itertools;

use super::{ParseError, SwizzleUnit, read};
use crate::{
    BasisLayout, CutlassLayout, FragmentIterator, IntTuple, Layout, MatrixCopy, Mma, Nested, SimtPolicy, Swizzle,
    ThreadMap,
};

/// The meaning of an expression. It prints in a form that parses back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// An integer, such as a size.
    Integer(i64),
    /// `_`
    Blank,
    /// A shape, a coordinate or a list of tilers.
    Tuple(Vec<Value>),
    /// A swizzle alone.
    Swizzle(Swizzle),
    /// A layout.
    Layout(Layout),
    /// The layout of a copy atom, whose offsets count bits. It parses back as a [`Value::Layout`].
    BitLayout(Layout),
    /// A layout with basis strides.
    BasisLayout(BasisLayout),
    /// A CUTLASS layout, which needs an extent.
    CutlassLayout(CutlassLayout),
    /// A thread map, from CUTLASS, an MMA's operand, a tiled copy or `tv`.
    ThreadMap(ThreadMap),
    /// A `SimtPolicy`.
    SimtPolicy(SimtPolicy),
    /// A `FragmentIterator`.
    FragmentIterator(FragmentIterator),
    /// An MMA with all three of its operands.
    Mma(Mma),
    /// `ldmatrix` or `stmatrix`.
    MatrixCopy(MatrixCopy),
}

impl Value {
    /// What kind of value this is, in words that fit "expected a layout, but this is ...".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Integer(_) => "an integer",
            Self::Blank => "`_`",
            Self::Tuple(_) => "a tuple",
            Self::Swizzle(_) => "a swizzle with no layout after it",
            Self::Layout(_) | Self::BitLayout(_) => "a layout",
            Self::BasisLayout(_) => "a layout with basis strides, which gives coordinates and not offsets",
            Self::CutlassLayout(_) => "a CUTLASS layout with no extent",
            Self::ThreadMap(_) => "a thread map",
            Self::SimtPolicy(_) => "a SimtPolicy",
            Self::FragmentIterator(_) => "a FragmentIterator",
            Self::Mma(_) => "an MMA with no ::ALayout, ::BLayout or ::CLayout after it",
            Self::MatrixCopy(_) => "a copy atom with no ::SrcLayout or ::DstLayout after it",
        }
    }
}

impl From<IntTuple> for Value {
    fn from(tuple: IntTuple) -> Self {
        match tuple {
            Nested::One(value) => Self::Integer(value),
            Nested::Many(entries) => Self::Tuple(entries.into_iter().map(Self::from).collect()),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Blank => f.write_str("_"),
            Self::Tuple(entries) => write!(f, "({})", entries.iter().format(",")),
            Self::Swizzle(value) => value.fmt(f),
            Self::Layout(value) | Self::BitLayout(value) => value.fmt(f),
            Self::BasisLayout(value) => value.fmt(f),
            Self::CutlassLayout(value) => value.fmt(f),
            Self::ThreadMap(value) => value.fmt(f),
            Self::SimtPolicy(value) => value.fmt(f),
            Self::FragmentIterator(value) => value.fmt(f),
            Self::Mma(value) => value.fmt(f),
            Self::MatrixCopy(value) => value.fmt(f),
        }
    }
}

/// Implements `FromStr` for each type, by a function of the whole expression.
macro_rules! from_str {
    ($($type:ty => |$operand:ident| $convert:expr;)+) => {$(
        impl FromStr for $type {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                read(text, SwizzleUnit::Element, |$operand| $convert)
            }
        }
    )+};
}

/// The contents of one variant of an operand's value.
macro_rules! variant {
    ($operand:expr, $variant:ident, $expected:literal) => {
        match $operand.value()? {
            Value::$variant(value) => Ok(value.to_owned()),
            _ => Err($operand.mismatch($expected)),
        }
    };
}
pub(super) use variant;

from_str! {
    Value => |operand| operand.value().cloned();
    IntTuple => |operand| operand.tuple();
    Layout => |operand| operand.written_layout();
    ThreadMap => |operand| operand.thread_map();
    Swizzle => |operand| variant!(operand, Swizzle, "a swizzle");
    BasisLayout => |operand| variant!(operand, BasisLayout, "a layout with basis strides");
    CutlassLayout => |operand| variant!(operand, CutlassLayout, "a CUTLASS layout");
    SimtPolicy => |operand| variant!(operand, SimtPolicy, "a SimtPolicy");
    FragmentIterator => |operand| variant!(operand, FragmentIterator, "a FragmentIterator");
    Mma => |operand| variant!(operand, Mma, "an MMA");
    MatrixCopy => |operand| variant!(operand, MatrixCopy, "a copy atom");
}
