//! The size of an element, which is all that its address depends on.

use std::fmt;

use crate::Element;

/// The bits of one element: a power of two up to 128. Every [`Element`] converts to one, and layouts of other types,
/// such as 4-bit integers or doubles, can be checked by their width alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width(i64);

impl Width {
    /// The width of `bits`, if that is a power of two up to 128.
    pub fn from_bits(bits: i64) -> Option<Self> {
        ((1..=128).contains(&bits) && bits.count_ones() == 1).then_some(Self(bits))
    }

    /// The bits of one element.
    pub const fn bits(self) -> i64 {
        self.0
    }

    /// The whole elements that fit in `bytes`.
    pub(super) const fn elements(self, bytes: i64) -> i64 {
        bytes * 8 / self.0
    }

    /// The bytes that hold so many elements.
    pub(super) const fn bytes(self, elements: i64) -> i64 {
        (elements * self.0 + 7) >> 3
    }
}

impl From<Element> for Width {
    fn from(element: Element) -> Self {
        Self(element.bits())
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-bit elements", self.0)
    }
}
