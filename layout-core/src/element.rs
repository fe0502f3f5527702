//! The types of element that a tile can hold.

use std::{fmt, str::FromStr};

/// The type of one element of a tile or tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Element {
    /// IEEE half precision.
    F16,
    /// bfloat16.
    Bf16,
    /// IEEE single precision.
    F32,
    /// Stored as [`Element::F32`]; tensor cores use 10 bits of its mantissa.
    Tf32,
    /// An 8-bit float with 4 exponent bits and no infinity.
    E4m3,
    /// A signed 8-bit integer.
    S8,
    /// A signed 32-bit integer.
    S32,
}

impl Element {
    const ALL: [Self; 7] = [Self::F16, Self::Bf16, Self::F32, Self::Tf32, Self::E4m3, Self::S8, Self::S32];

    /// The size of one element in bytes.
    pub const fn bytes(self) -> i64 {
        match self {
            Self::E4m3 | Self::S8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::Tf32 | Self::S32 => 4,
        }
    }

    /// The size of one element in bits.
    pub const fn bits(self) -> i64 {
        8 * self.bytes()
    }

    /// Whether this is an integer type.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::S8 | Self::S32)
    }

    const fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::Tf32 => "tf32",
            Self::E4m3 => "e4m3",
            Self::S8 => "s8",
            Self::S32 => "s32",
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not one of [`Element`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an element type; use f16, bf16, f32, tf32, e4m3, s8 or s32")]
pub struct UnknownElement(String);

impl FromStr for Element {
    type Err = UnknownElement;

    fn from_str(text: &str) -> Result<Self, UnknownElement> {
        let named = |element: &Self| element.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or_else(|| UnknownElement(text.to_owned()))
    }
}
