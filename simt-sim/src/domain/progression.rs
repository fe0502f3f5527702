//! Evenly spaced cells, which are kept as a rule and not one by one.
//!
//! This is plain compression, and knows nothing of what cells mean. It pays because neighbours in an input have
//! neighbouring provenance.

use super::{Cell, ZERO};

/// The rows of a [`Core`].
pub const CORE_ROWS: usize = 8;

/// Cell `i` is `first + i * step`, wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Progression {
    pub first: Cell,
    pub step: Cell,
}

impl Progression {
    pub const ZEROS: Self = Self { first: ZERO, step: 0 };

    /// `None` unless there are cells, and they are evenly spaced.
    #[inline(always)]
    pub fn of(mut cells: impl Iterator<Item = Cell>) -> Option<Self> {
        let first = cells.next()?;
        let second = cells.next().unwrap_or(first);
        let step = second.wrapping_sub(first);
        let (_, errors) =
            cells.fold((second, 0), |(last, errors), cell| (cell, errors | cell.wrapping_sub(last) ^ step));
        (errors == 0).then_some(Self { first, step })
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Cell {
        self.first.wrapping_add(self.step.wrapping_mul(index as Cell))
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { first: self.at(count), ..self }
    }

    #[inline(always)]
    pub fn fill(self, cells: &mut [Cell]) {
        let mut next = self.first;
        cells.iter_mut().for_each(|cell| (*cell, next) = (next, next.wrapping_add(self.step)));
    }
}

/// One of PTX's core matrices, 8 rows of 16 bytes, whose cells are evenly spaced both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    pub first: Cell,
    /// From one row to the next.
    pub down: Cell,
    /// Within a row.
    pub along: Cell,
}

impl Core {
    pub const ZEROS: Self = Self { first: ZERO, down: 0, along: 0 };

    #[inline(always)]
    pub fn of(row: impl Fn(usize) -> Progression) -> Option<Self> {
        let Progression { first, step: along } = row(0);
        let (down, mut next) = (row(1).first.wrapping_sub(first), first);
        for index in 1..CORE_ROWS {
            next = next.wrapping_add(down);
            if row(index) != (Progression { first: next, step: along }) {
                return None;
            }
        }
        Some(Self { first, down, along })
    }

    #[inline]
    pub fn at(self, row: usize, column: usize) -> Cell {
        Progression { first: Progression { first: self.first, step: self.down }.at(row), step: self.along }.at(column)
    }

    /// Only a core of 16-bit elements is square.
    #[inline]
    pub fn transposed_if(self, transposed: bool) -> Self {
        if transposed { Self { down: self.along, along: self.down, ..self } } else { self }
    }
}
