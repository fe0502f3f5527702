//! One block's shared memory.

use warpmap_layout::Element;

use super::shadow::Shadow;
use crate::domain::{Cell, ZERO, copy_cells};

/// A byte-addressed arena. Reading bytes as another type than was written is a fault, which the shadow finds, so each
/// size of element can keep its cells densely in a plane of its own.
pub struct Shared {
    planes: [Vec<Cell>; 3],
    pub shadow: Shadow,
    /// The bytes and cells written since it was last emptied, while a path is being recorded.
    pub journal: Option<Vec<(usize, Cell)>>,
}

impl Shared {
    pub fn new(bytes: usize, elements: impl Iterator<Item = Element>) -> Self {
        let mut planes = [vec![], vec![], vec![]];
        for plane in elements.map(Self::plane) {
            if planes[plane].is_empty() {
                planes[plane] = vec![ZERO; bytes >> plane];
            }
        }
        let mut shadow = Shadow::default();
        shadow.grow_to(bytes);
        Self { planes, shadow, journal: None }
    }

    #[inline]
    fn plane(element: Element) -> usize {
        element.bytes().trailing_zeros() as usize
    }

    /// The cells from `byte` on.
    #[inline]
    pub fn cells(&self, element: Element, byte: usize) -> &[Cell] {
        let plane = Self::plane(element);
        &self.planes[plane][byte >> plane..]
    }

    #[inline(always)]
    pub fn write(&mut self, element: Element, byte: usize, cells: &[Cell]) {
        let plane = Self::plane(element);
        copy_cells(&mut self.planes[plane][byte >> plane..], cells);
        if let Some(journal) = &mut self.journal {
            note(journal, byte, 1 << plane, cells);
        }
    }
}

#[cold]
fn note(journal: &mut Vec<(usize, Cell)>, byte: usize, size: usize, cells: &[Cell]) {
    journal.extend((byte..).step_by(size).zip(cells.iter().copied()));
}
