//! Why an access cannot be made, or cannot be judged.

use super::tile::MOST_ELEMENTS;
use crate::{Element, LayoutError};

/// Why an access cannot be made, or cannot be judged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AccessError {
    /// The hardware cannot address the tile in this way. Another layout may serve.
    #[error("{0}")]
    Unaddressable(String),
    /// The instruction does not take this type of element, whatever the layout.
    #[error("{instruction} cannot move {element}: it takes {takes}")]
    #[non_exhaustive]
    Element {
        /// The instruction's name.
        instruction: String,
        /// The element given.
        element: Element,
        /// The elements that it does take.
        takes: String,
    },
    /// There is more to enumerate than the limit allows.
    #[error("accesses are checked on at most {MOST_ELEMENTS} elements, and this has {0}; check one tile")]
    TooLarge(i64),
    /// The layout cannot be evaluated.
    #[error(transparent)]
    Layout(#[from] LayoutError),
}
