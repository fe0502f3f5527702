//! Sums of multiples of atoms: the form in which indices are folded.

use itertools::{EitherOrBoth, Itertools};
use smallvec::SmallVec;

use crate::ir::ExprId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    /// Atoms with their factors, in the order of the atoms. No factor is 0.
    pub terms: SmallVec<[(ExprId, i64); 4]>,
    pub constant: i64,
}

impl Sum {
    pub fn of(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    /// Without its constant.
    pub fn variable(&self) -> Self {
        Self { terms: self.terms.clone(), constant: 0 }
    }

    /// `self + times * other`, unless a factor overflows.
    pub fn plus(&self, other: &Self, times: i64) -> Option<Self> {
        let mut sum = Self::of(self.constant.checked_add(other.constant.checked_mul(times)?)?);
        for pair in self.terms.iter().merge_join_by(&other.terms, |a, b| a.0.cmp(&b.0)) {
            let (atom, factor) = match pair {
                EitherOrBoth::Left(&term) => term,
                EitherOrBoth::Right(&(atom, factor)) => (atom, factor.checked_mul(times)?),
                EitherOrBoth::Both(&(atom, a), &(_, b)) => (atom, a.checked_add(b.checked_mul(times)?)?),
            };
            sum.terms.extend((factor != 0).then_some((atom, factor)));
        }
        Some(sum)
    }

    /// The terms that pass `test` with the constant's multiple of `unit`, and the rest.
    pub fn split(&self, unit: i64, test: impl Fn((ExprId, i64)) -> bool) -> (Self, Self) {
        let (passed, failed) = self.terms.iter().copied().partition(|&term| test(term));
        let rest = self.constant.rem_euclid(unit);
        (Self { terms: passed, constant: self.constant.wrapping_sub(rest) }, Self { terms: failed, constant: rest })
    }

    /// Each factor and the constant must be a multiple of `by`.
    pub fn divided(&self, by: i64) -> Self {
        Self {
            terms: self.terms.iter().map(|&(atom, factor)| (atom, factor / by)).collect(),
            constant: self.constant / by,
        }
    }
}

/// Of numbers that are not negative.
pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
