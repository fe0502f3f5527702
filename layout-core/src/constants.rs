//! The named constants that a CUTLASS type keeps beside its value.

use itertools::Itertools;

use crate::IntTuple;

/// Constants by their CUTLASS names. A shape is a tuple in the order of its template arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constants(Vec<(&'static str, IntTuple)>);

impl Constants {
    /// The constant of this name, such as `Iterations`.
    pub fn get(&self, name: &str) -> Option<&IntTuple> {
        self.iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// Every name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &IntTuple)> {
        self.0.iter().map(|(name, value)| (*name, value))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn with(mut self, name: &'static str, value: impl Into<IntTuple>) -> Self {
        self.0.push((name, value.into()));
        self
    }

    /// The constant of this name, if it has exactly `N` integers.
    pub(crate) fn array<const N: usize>(&self, name: &str) -> Option<[i64; N]> {
        self.get(name)?.leaves().into_iter().copied().collect_array()
    }
}
