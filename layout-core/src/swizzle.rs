//! Swizzles: one bit field of an offset xored into another.

use std::fmt;

use crate::{LayoutError, error::Result, integer::Integer};

/// CuTe's `Swizzle<B,M,S>`. It xors the `B` bits that start at bit `M + S` into the `B` bits that start at bit `M`.
/// With a negative `S`, it xors the bits at `M` into those at `M + |S|`. It is its own inverse.
///
/// ```
/// let swizzle = warpmap_layout::Swizzle::new(2, 0, 2)?;
/// assert_eq!([4, 5, 6, 7].map(|offset| swizzle.apply(offset)), [5, 4, 7, 6]);
/// # Ok::<(), warpmap_layout::LayoutError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swizzle {
    bits: i64,
    base: i64,
    shift: i64,
}

impl Swizzle {
    /// `Sw<bits,base,shift>`. The two fields must not overlap, and must lie below bit 62.
    pub fn new(bits: i64, base: i64, shift: i64) -> Result<Self> {
        let refuse = |rule: String| Err(LayoutError::invalid("swizzle", format!("Sw<{bits},{base},{shift}> {rule}")));
        let distance = shift.saturating_abs();
        if bits < 0 || base < 0 {
            refuse("needs B and M of at least 0".into())
        } else if distance < bits {
            refuse(format!("has overlapping fields; it needs |S| of at least B, as in Sw<{bits},{base},{bits}>"))
        } else if bits.saturating_add(base).saturating_add(distance) > 62 {
            refuse("reaches past bit 62; it needs B + M + |S| of at most 62".into())
        } else {
            Ok(Self { bits, base, shift })
        }
    }

    /// B: the width of each field.
    pub fn bits(self) -> i64 {
        self.bits
    }

    /// M: the number of low bits left alone.
    pub fn base(self) -> i64 {
        self.base
    }

    /// S: how far the field that is read lies above the field that is changed.
    pub fn shift(self) -> i64 {
        self.shift
    }

    /// The swizzled offset.
    pub fn apply(self, offset: i64) -> i64 {
        self.evaluate(offset)
    }

    pub(crate) fn evaluate<I: Integer>(self, offset: I) -> I {
        let field = offset.and(self.source_mask());
        offset.xor(if self.shift >= 0 { field.div(1 << self.shift) } else { field.mul(1 << -self.shift) })
    }

    pub(crate) fn source_mask(self) -> i64 {
        ((1 << self.bits) - 1) << (self.base + self.shift.max(0))
    }

    pub(crate) fn target_mask(self) -> i64 {
        ((1 << self.bits) - 1) << (self.base - self.shift.min(0))
    }

    /// Offsets move only within aligned blocks of this size.
    pub(crate) fn block(self) -> i64 {
        (self.target_mask() as u64 + 1).next_power_of_two() as i64
    }

    /// The swizzle on units `2^log2` times as large. Bits that fall inside a unit are lost.
    pub(crate) fn recast(self, log2: i64) -> Result<Self> {
        let base = self.base - log2;
        Self::new((self.bits + base.min(0)).max(0), base.max(0), self.shift)
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sw<{},{},{}>", self.bits, self.base, self.shift)
    }
}
