//! How a kernel's blocks share a problem.

use warpmap_layout::Axis;
use warpmap_sim::{
    Index,
    internal::Work as Workload,
    tiles::{Raster, Work},
};

use super::{Signature, div_ceil, parameters::Parameters};
use crate::gemm::{Dimension, Operand, Problem};

/// The most clusters across a band of tiles.
pub const RASTER: i64 = 8;

/// What the blocks of a launch are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// A cluster for each job.
    Full,
    /// Each cluster goes on to further tiles.
    Persistent,
    /// The same for the full waves. The tiles that are left are shared along K, in runs of at least this fraction of one.
    Streamed { runs_per_tile: i64 },
    /// Persistent, over the tiles of each group in turn.
    Grouped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The dimensions of the kernel's rows and columns.
    pub axes: [Dimension; 2],
    /// Whether it runs along K too.
    pub reduced: bool,
    pub batched: bool,
    /// A block's rows and columns of the result, and the K of one step.
    pub tile: [i64; 3],
    /// A cluster's blocks along those three.
    pub cluster: [i64; 3],
    pub raster: Raster,
    /// The clusters that share a tile's K.
    pub splits: i64,
    pub grid: Grid,
    /// Whether the last tile along the rows, and along the columns, is shifted back into the matrix.
    pub inwards: [bool; 2],
}

impl Tiling {
    /// One block for each tile of a matrix.
    pub fn of_matrix(axes: [Dimension; 2], [rows, columns]: [i64; 2], batched: bool) -> Self {
        let tile = [rows, columns, 1];
        Self {
            axes,
            reduced: false,
            batched,
            tile,
            cluster: [1; 3],
            raster: Raster::Rows(1),
            splits: 1,
            grid: Grid::Full,
            inwards: [false; 2],
        }
    }

    /// One block for each tile and part of a product. `tile` is that of the sums.
    pub fn of_product(signature: &Signature, swapped: bool, tile: [i64; 3]) -> Self {
        Self {
            axes: if swapped { [Dimension::N, Dimension::M] } else { [Dimension::M, Dimension::N] },
            reduced: true,
            batched: signature.b.batched || signature.d.batched,
            tile: signature.result_tile(tile, swapped),
            cluster: [1; 3],
            raster: Raster::Rows(RASTER),
            splits: signature.partials,
            grid: if signature.grouped { Grid::Grouped } else { Grid::Full },
            inwards: [false; 2],
        }
    }

    pub fn launch<'k>(&self, parameters: &Parameters<'k>) -> Work<'k> {
        let k = parameters.k;
        let [rows, columns, depth] = self.tile;
        let steps = if self.reduced { parameters.extent(Dimension::K).div_ceil(depth) } else { k.index(1) };
        let work = k.work([0, 1].map(|axis| self.written_extent(parameters, axis)), [rows, columns]);
        let work = work.steps(steps).cluster(self.cluster).split_k(self.splits).raster(self.raster);
        let shifted = [Axis::Row, Axis::Column].into_iter().filter(|axis| self.inwards[axis.index()]);
        let step = |axis: Axis| parameters.signature.vector_along(self.axes[axis.index()]);
        let work = shifted.fold(work, |work, axis| work.shift_inwards(axis, step(axis)));
        let work = match self.grid {
            Grid::Full => work.batch(parameters.batch),
            Grid::Persistent => work.batch(parameters.batch).persistent(parameters.clusters()),
            Grid::Streamed { runs_per_tile } => {
                work.batch(parameters.batch).persistent(parameters.clusters()).stream_k(runs_per_tile)
            }
            Grid::Grouped => {
                let offsets = k.indices(Operand::Offsets.name(), [parameters.batch]).aligned(4);
                work.groups(offsets.ascending_to(parameters.extent(Dimension::M))).persistent(parameters.clusters())
            }
        };
        work.launch()
    }

    /// A shifted tile stops at this, and the partial sums that it writes are read in whole vectors.
    fn written_extent<'k>(&self, parameters: &Parameters<'k>, axis: usize) -> Index<'k> {
        let destination = parameters.signature.destination();
        let extent = parameters.extent(self.axes[axis]);
        let is_padded = destination.repacked && destination.contiguous() == self.axes[axis];
        if is_padded && self.inwards[axis] { extent.div_ceil(destination.vector) * destination.vector } else { extent }
    }

    /// The tiles of whole clusters, and their splits.
    pub fn jobs(&self, problem: &Problem) -> i64 {
        let along = |axis: usize| div_ceil(self.axes[axis].of(problem), self.tile[axis] * self.cluster[axis]);
        (along(0) * along(1)).saturating_mul(self.splits * problem.batch)
    }

    /// Counted from the problem alone, for the kernel's own schedule to be checked against.
    pub fn workload(&self, problem: &Problem) -> Workload {
        let [rows, columns] = [0, 1].map(|axis| div_ceil(self.axes[axis].of(problem), self.tile[axis]));
        if self.grid == Grid::Grouped {
            return Workload { items: columns, steps: problem.shape.m };
        }
        let matrices = if self.batched { problem.groups().unwrap_or(problem.batch) } else { 1 };
        let steps = if self.reduced { div_ceil(problem.shape.k, self.tile[2]) } else { 1 };
        Workload { items: (rows * columns).saturating_mul(matrices), steps }
    }
}
