//! Why a layout, or an operation on one, is refused.

use crate::limits;

/// Why a layout cannot be built, or an operation has no lawful answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// An operand breaks a rule of the operation.
    #[error("{operation}: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The operation, by its name in the notation.
        operation: &'static str,
        /// The rule, the numbers and a fix.
        reason: String,
    },
    /// The operands are valid, but no layout found obeys the operation's law.
    #[error("{operation}: {reason}")]
    #[non_exhaustive]
    NotALayout {
        /// The operation, by its name in the notation.
        operation: &'static str,
        /// Where the law fails.
        reason: String,
    },
    /// An index or coordinate lies outside its extent.
    #[error("{what} {value} is outside 0..{extent}")]
    #[non_exhaustive]
    OutOfRange {
        /// What was counted, such as `row` or `thread`.
        what: &'static str,
        /// The value given.
        value: i64,
        /// The number of values there are.
        extent: i64,
    },
    /// A size or an offset does not fit in an `i64`.
    #[error("overflow: sizes and offsets must stay below 2^63; use smaller extents or strides")]
    Overflow,
    /// Structure does not settle the question, and enumeration stopped at [`limits::ENUMERATION`].
    #[error(
        "cannot decide {question}: structure does not settle it, and enumeration stops at the limit of {} cases; \
         try smaller extents",
        limits::ENUMERATION
    )]
    #[non_exhaustive]
    Undecided {
        /// What was asked.
        question: &'static str,
    },
}

pub(crate) type Result<T, E = LayoutError> = std::result::Result<T, E>;

impl LayoutError {
    pub(crate) fn invalid(operation: &'static str, reason: impl Into<String>) -> Self {
        Self::Invalid { operation, reason: reason.into() }
    }

    pub(crate) fn unlawful(operation: &'static str, reason: String) -> Self {
        Self::NotALayout { operation, reason }
    }
}

pub(crate) fn within(what: &'static str, value: i64, extent: i64) -> Result<i64> {
    if (0..extent).contains(&value) { Ok(value) } else { Err(LayoutError::OutOfRange { what, value, extent }) }
}

/// `a / b` rounded up, for `a ≥ 0` and `b > 0`.
#[inline]
pub(crate) fn ceil_div(a: i64, b: i64) -> i64 {
    (a as u64).div_ceil(b as u64) as i64
}

#[inline]
pub(crate) fn add(a: i64, b: i64) -> Result<i64> {
    symmetric(a.checked_add(b))
}

#[inline]
pub(crate) fn mul(a: i64, b: i64) -> Result<i64> {
    symmetric(a.checked_mul(b))
}

/// Leaves out `i64::MIN`, so that every value can be negated.
#[inline]
fn symmetric(value: Option<i64>) -> Result<i64> {
    match value {
        None | Some(i64::MIN) => Err(LayoutError::Overflow),
        Some(value) => Ok(value),
    }
}
