//! One block's tile, and its range of K.

use crate::{Builder, Condition, Index, Range, Tensor, View};

/// A tile of a [`Work`](super::Work), with the steps of K that this block takes of it.
#[derive(Clone, Copy, Debug)]
pub struct Job<'k> {
    pub(super) k: &'k Builder,
    pub(super) batch: Index<'k>,
    pub(super) tile: [Index<'k>; 2],
    pub(super) origin: [Index<'k>; 2],
    pub(super) extent: [i64; 2],
    /// The row and the column from which a tile that is shifted inwards takes over.
    pub(super) ends: [Option<Index<'k>>; 2],
    /// In a group, the row at which that ends.
    pub(super) end_row: Option<Index<'k>>,
    pub(super) split: Index<'k>,
    pub(super) first_step: Index<'k>,
    pub(super) step_count: Index<'k>,
    pub(super) is_first: Condition<'k>,
    pub(super) share: Option<Share<'k>>,
}

/// Where a job's sums go, if other clusters have parts of its tile's K.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share<'k> {
    pub is_shared: Condition<'k>,
    /// Among the tiles that are shared.
    pub tile: Index<'k>,
    pub slot: Index<'k>,
    /// The tile's first slot, and the one after its last.
    pub slots: [Index<'k>; 2],
    /// No tile has more slots.
    pub most: i64,
}

impl<'k> Job<'k> {
    /// Which matrix of the batch it is in, or which group.
    pub fn batch(&self) -> Index<'k> {
        self.batch
    }

    /// The tile's row and column among the tiles. In a cluster it may lie beyond the edge, where it writes nothing.
    pub fn tile(&self) -> [Index<'k>; 2] {
        self.tile
    }

    /// The row and column of the tile's first element.
    pub fn origin(&self) -> [Index<'k>; 2] {
        self.origin
    }

    /// Which split of K it is.
    pub fn split(&self) -> Index<'k> {
        self.split
    }

    /// Its first step of K.
    pub fn first_step(&self) -> Index<'k> {
        self.first_step
    }

    /// The number of its steps.
    pub fn step_count(&self) -> Index<'k> {
        self.step_count
    }

    /// The loop over its steps.
    #[track_caller]
    pub fn steps(&self) -> Range<'k> {
        self.k.range("step", self.first_step, self.first_step + self.step_count)
    }

    /// Whether it is this block's first job. With groups, none is.
    pub fn is_first(&self) -> Condition<'k> {
        self.is_first
    }

    /// Whether other clusters have parts of its tile's K.
    pub fn is_shared(&self) -> Condition<'k> {
        self.share.map_or(self.k.condition(false), |share| share.is_shared)
    }

    /// The row at which its group ends, if it has one.
    pub fn end_row(&self) -> Option<Index<'k>> {
        self.end_row
    }

    /// A matrix without what its tile must not write: the rows after its group, and what a
    /// [shifted](super::WorkBuilder::shift_inwards) tile takes over.
    #[track_caller]
    pub fn crop(&self, matrix: Tensor<'k>) -> Tensor<'k> {
        let [row, column] = self.ends;
        let matrix = self.end_row.or(row).into_iter().fold(matrix, Tensor::rows_before);
        column.into_iter().fold(matrix.transposed(), Tensor::rows_before).transposed()
    }

    /// Its tile of a matrix, as far as [`Job::crop`] leaves it.
    #[track_caller]
    pub fn window(&self, matrix: Tensor<'k>) -> View<'k> {
        self.crop(matrix).window(self.extent, self.origin)
    }
}
