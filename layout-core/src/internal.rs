//! What sibling crates need and users do not. None of it is part of the API promise.

pub use crate::access::banks::{sectors, wavefronts};
pub use crate::integer::Integer;
use crate::{Layout, ThreadMap};

/// The offset of `[row, column]`, which the caller keeps within the layout's extent.
pub fn offset<I: Integer>(layout: &Layout, at: [I; 2]) -> I {
    layout.evaluate_on(&layout.sides(), at)
}

/// The coordinate of one element of one access, on the axes of the map's tile.
pub fn locate<I: Integer>(map: &ThreadMap, thread: I, access: I, element: I, step: I) -> [I; 2] {
    map.evaluate([thread, access, element, step])
}
