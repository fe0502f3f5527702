//! A layout evaluated once, for the checks that visit every element.

use super::{AccessError, Width};
use crate::{Axis, Layout, LayoutError};

/// Eighteen times the bytes of an H100's shared memory.
pub(super) const MOST_ELEMENTS: i64 = 1 << 22;
/// Below this, sums and differences of bit addresses cannot overflow.
const MOST_OFFSET: i64 = 1 << 52;

/// The extents of a tile, and the axis along which its vectors and matrix rows run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub extent: [i64; 2],
    pub contiguous: Axis,
}

impl Grid {
    pub fn of(layout: &Layout) -> Result<Self, AccessError> {
        if layout.size() > MOST_ELEMENTS {
            return Err(AccessError::TooLarge { count: layout.size(), limit: MOST_ELEMENTS });
        }
        Ok(Self { extent: layout.extent(), contiguous: layout.contiguous_axis() })
    }

    /// Turns `[contiguous, strided]` into `[row, column]`, and back.
    pub fn orient<T>(self, [first, second]: [T; 2]) -> [T; 2] {
        match self.contiguous {
            Axis::Row => [first, second],
            Axis::Column => [second, first],
        }
    }

    /// The extents as `[contiguous, strided]`.
    pub fn pitch_linear(self) -> [i64; 2] {
        self.orient(self.extent)
    }

    /// The layout's index of `[row, column]`, if that lies within the tile.
    pub fn index(self, [row, column]: [i64; 2]) -> Option<u32> {
        let [rows, columns] = self.extent;
        ((0..rows).contains(&row) && (0..columns).contains(&column)).then(|| (row + rows * column) as u32)
    }

    pub fn coordinate(self, index: u32) -> [i64; 2] {
        [i64::from(index) % self.extent[0], i64::from(index) / self.extent[0]]
    }
}

/// The offset of every element of a tile.
pub(super) struct Tile {
    pub grid: Grid,
    pub element: Width,
    /// By the layout's index, so with the row fastest.
    offsets: Vec<i64>,
}

impl Tile {
    pub fn new(layout: &Layout, element: Width) -> Result<Self, AccessError> {
        let grid = Grid::of(layout)?;
        let [rows, columns] = grid.extent;
        // Before its links, a layout is the sum of what its row and its column give.
        let base = Layout::strided(layout.shape(), layout.stride())?;
        let first_column: Vec<i64> = (0..rows).map(|row| base.evaluate(row)).collect();
        let mut offsets = Vec::with_capacity(layout.size() as usize);
        for column in 0..columns {
            let top = base.evaluate(rows * column);
            offsets.extend(first_column.iter().map(|down| layout.through_links(top + down)));
        }
        if offsets.iter().any(|offset| offset.abs() > MOST_OFFSET) {
            return Err(LayoutError::Overflow.into());
        }
        Ok(Self { grid, element, offsets })
    }

    pub fn offset(&self, index: u32) -> i64 {
        self.offsets[index as usize]
    }

    /// The byte address of `[row, column]`, which lies within the tile.
    pub fn address(&self, [row, column]: [i64; 2]) -> i64 {
        self.element.bytes(self.offsets[(row + self.grid.extent[0] * column) as usize])
    }
}
