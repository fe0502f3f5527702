//! Whether two layouts are the same function.

use std::iter;

use super::{bits::BitMatrix, counterexample};
use crate::{Layout, error::Result, layout::strided::merge};

impl Layout {
    /// An index at which the two layouts differ, or `None` if they are equal as functions.
    /// If their sizes differ, it is the first index that only one of them has.
    ///
    /// ```
    /// use warpmap_layout::Layout;
    /// let flat: Layout = "8:1".parse()?;
    /// assert_eq!(flat.difference(&"(2,4):(1,2)".parse()?)?, None);
    /// assert_eq!(flat.difference(&"(2,4):(1,3)".parse()?)?, Some(2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn difference(&self, other: &Layout) -> Result<Option<i64>> {
        if self.size() != other.size() {
            return Ok(Some(self.size().min(other.size())));
        }
        let differs = |index: i64| self.evaluate(index) != other.evaluate(index);
        let bases = [self, other].map(|layout| merge(layout.base().leaves()));
        if bases[0] == bases[1] && self.on_elements().links() == other.on_elements().links() {
            return Ok(None);
        }
        if let (Some(a), Some(b)) = (BitMatrix::of(self), BitMatrix::of(other)) {
            return Ok(a.difference(&b));
        }
        // Merged leaves are canonical, so two plain layouts first differ where some leaf takes its first step.
        let weights = bases.iter().flat_map(|leaves| {
            leaves.iter().scan(1, |weight, leaf| Some(std::mem::replace(weight, *weight * leaf.extent)))
        });
        let powers = iter::successors(Some(1_i64), |power| power.checked_mul(2)).take_while(|&i| i < self.size());
        match weights.chain(powers).filter(|&index| differs(index)).min() {
            Some(index) => Ok(Some(index)),
            None => counterexample("whether the layouts are equal", self.size(), differs),
        }
    }

    /// Whether two layouts of one size are linear over F2 and equal. This never enumerates.
    pub(crate) fn is_same_bit_matrix(&self, other: &Layout) -> bool {
        BitMatrix::of(self).zip(BitMatrix::of(other)).is_some_and(|(a, b)| a.difference(&b).is_none())
    }
}
