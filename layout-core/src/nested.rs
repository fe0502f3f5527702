//! Nested tuples: shapes, strides, coordinates and profiles.

use std::{fmt, slice};

use itertools::Itertools;

/// One value, or a tuple of nested values.
///
/// ```
/// use warpmap_layout::IntTuple;
/// let shape = IntTuple::from([IntTuple::from([2, 4]), 8.into()]);
/// assert_eq!(shape.to_string(), "((2,4),8)");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Nested<T> {
    /// A leaf.
    One(T),
    /// A tuple. `(4)` is not `4`.
    Many(Vec<Nested<T>>),
}

/// An integer, or a tuple of such: a shape, a stride or a coordinate.
pub type IntTuple = Nested<i64>;

impl<T> Nested<T> {
    /// The top-level entries. A leaf is its own single mode.
    pub fn modes(&self) -> &[Self] {
        match self {
            Self::One(_) => slice::from_ref(self),
            Self::Many(modes) => modes,
        }
    }

    /// The leaves, left to right.
    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Self::One(leaf) => vec![leaf],
            Self::Many(modes) => modes.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// The same nesting with each leaf replaced, left to right.
    pub(crate) fn map<U>(&self, replace: &mut impl FnMut(&T) -> U) -> Nested<U> {
        match self {
            Self::One(leaf) => Nested::One(replace(leaf)),
            Self::Many(modes) => Nested::Many(modes.iter().map(|mode| mode.map(replace)).collect()),
        }
    }
}

impl From<i64> for IntTuple {
    fn from(value: i64) -> Self {
        Self::One(value)
    }
}

impl From<Option<i64>> for Nested<Option<i64>> {
    fn from(value: Option<i64>) -> Self {
        Self::One(value)
    }
}

impl<T, U: Into<Nested<T>>, const N: usize> From<[U; N]> for Nested<T> {
    fn from(modes: [U; N]) -> Self {
        modes.into_iter().collect()
    }
}

impl<T, U: Into<Nested<T>>> FromIterator<U> for Nested<T> {
    fn from_iter<I: IntoIterator<Item = U>>(modes: I) -> Self {
        Self::Many(modes.into_iter().map(Into::into).collect())
    }
}

impl<T: fmt::Display> fmt::Display for Nested<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(leaf) => write!(f, "{leaf}"),
            Self::Many(modes) => write!(f, "({})", modes.iter().format(",")),
        }
    }
}
