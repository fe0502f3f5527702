//! The named constants that a CUTLASS type keeps beside its value.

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
}
