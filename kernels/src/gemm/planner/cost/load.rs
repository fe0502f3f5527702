//! How a problem falls into one kernel's tiles and waves.

use warpmap_sim::Target;

use super::rates::Rates;
use crate::gemm::{
    Operand, Order, Problem,
    kernels::{Form, Grid, LINE_BYTES, RASTER, Signature, div_ceil, sm90, twos},
    planner::product::Product,
};

pub const SECTOR_BYTES: i64 = 32;

/// The clusters that run at once. One lies within a GPC, so those of more than two blocks leave some SMs idle.
pub fn concurrent_clusters(target: Target, cluster: [i64; 3]) -> i64 {
    target.resident_clusters(cluster.iter().product::<i64>() as u32).max(1).into()
}

/// The clusters of a persistent grid. Whole bands keep the readers of a tile in one GPC from wave to wave, so a few SMs
/// are left idle if that costs no wave.
pub fn persistent_clusters(target: Target, cluster: [i64; 3], jobs: i64) -> i64 {
    let room = concurrent_clusters(target, cluster);
    let banded = (room - room % RASTER).max(1);
    if div_ceil(jobs, banded) == div_ceil(jobs, room) { banded } else { room }
}

/// Each pair is for the kernel's rows and its columns, or for the operands along them.
pub struct Load<'a> {
    pub problem: &'a Problem,
    pub signature: &'a Signature,
    pub sides: [Form; 2],
    pub tile: [f64; 2],
    /// How much of a tile is wanted, on average.
    pub live: [f64; 2],
    /// Whether the last tile is shifted back into the matrix.
    pub inwards: [bool; 2],
    /// In blocks.
    pub counts: [f64; 2],
    /// In clusters.
    pub grid: [f64; 2],
    /// The K of one step.
    pub depth_bytes: f64,
    /// Of one block for one job.
    pub steps: f64,
    pub sms: f64,
    /// Of an SM.
    pub shared_bytes: f64,
    pub cluster_size: f64,
    /// The clusters that the GPU has room for, and those that have work.
    pub room: f64,
    pub active: f64,
    /// Each is for one cluster.
    pub jobs: f64,
    pub waves: f64,
    /// Of the rows that a block writes, in bytes up to a line.
    pub store_alignment: i64,
    /// The groups that have rows, or else 1.
    pub groups: f64,
}

impl<'a> Load<'a> {
    pub fn new(problem: &'a Problem, target: Target, signature: &'a Signature, product: &Product) -> Self {
        let tile = product.tile();
        let cluster = product.cluster();
        let mut extents = [problem.shape.m, problem.shape.n * signature.sums_per_element() as i64];
        extents.rotate_left(product.is_swapped().into());
        let mut grid = [0, 1].map(|axis| div_ceil(extents[axis], tile[axis] * cluster[axis]) as f64);
        let groups = problem.groups().map_or(1.0, |groups| filled_groups(problem.shape.m as f64, groups as f64));
        if signature.grouped {
            // A group leaves half of its last tile empty.
            grid[0] = groups * (extents[0] as f64 / groups / (tile[0] * cluster[0]) as f64 + 0.5).max(1.0);
        }
        let counts = [0, 1].map(|axis| grid[axis] * cluster[axis] as f64);
        let splits = signature.partials * product.splits();
        let jobs = grid[0] * grid[1] * splits as f64 * problem.batch as f64;
        let is_persistent =
            matches!(product, Product::Sm90(config) if config.tiling(signature).grid == Grid::Persistent);
        let room = match is_persistent {
            true => persistent_clusters(target, cluster, jobs as i64),
            false => concurrent_clusters(target, cluster),
        } as f64;
        let runs = if product.is_streamed() { jobs * sm90::Config::RUNS_PER_TILE as f64 } else { jobs };
        let d = signature.destination();
        let along = usize::from((d.order == Order::RowMajor) != product.is_swapped());
        let run = signature.result_tile(tile, product.is_swapped())[along] / [1, cluster[2]][along];
        Self {
            problem,
            signature,
            sides: signature.sides(product.is_swapped()),
            tile: [0, 1].map(|axis| tile[axis] as f64),
            live: [0, 1].map(|axis| extents[axis] as f64 / counts[axis]),
            inwards: product.inwards(),
            counts,
            grid,
            depth_bytes: (tile[2] * signature.a.element.bytes()) as f64,
            steps: div_ceil(problem.shape.k, tile[2] * cluster[2] * splits) as f64,
            sms: target.sms().into(),
            shared_bytes: target.shared_bytes().into(),
            cluster_size: cluster.iter().product::<i64>() as f64,
            room,
            active: room.min(runs),
            jobs,
            // The groups' tiles are not known, so neither is how full their last wave is.
            waves: if signature.grouped { (jobs / room + 0.5).max(1.0) } else { (jobs / room).ceil() },
            store_alignment: twos((run | problem.d.pitch) * d.element.bytes(), LINE_BYTES),
            groups,
        }
    }

    /// One step, with `wgmma` at full rate.
    pub fn tensor_cycles(&self) -> f64 {
        self.tile[0] * self.tile[1] * self.depth_bytes / 4096.0
    }

    /// The rows of a tile that lie within its matrix. A shifted tile has no others, and a group's reads on into the next.
    pub fn loaded(&self, side: usize) -> f64 {
        if self.inwards[side] || side == 0 && self.signature.grouped { self.tile[side] } else { self.live[side] }
    }

    /// The rows of one side's last tiles that lie outside its matrix.
    pub fn overhang(&self, side: usize) -> f64 {
        ((self.tile[side] - self.loaded(side)) * self.counts[side]).round()
    }

    /// Of the lines of one side, in bytes up to one of L2's.
    pub fn line_alignment(&self, side: usize) -> i64 {
        let form = self.sides[side];
        let pitch = self.problem.matrix(form.operand).map_or(0, |matrix| matrix.pitch);
        if form.repacked { LINE_BYTES } else { twos(pitch * form.element.bytes(), LINE_BYTES) }
    }

    /// Of one tile.
    pub fn result_bytes(&self) -> f64 {
        let sums = self.live[0] * self.live[1];
        sums * self.signature.destination().element.bytes() as f64 / self.signature.sums_per_element() as f64
    }

    /// What a byte of D costs beside one in whole sectors.
    pub fn raggedness(&self, rates: &Rates) -> f64 {
        if self.store_alignment < SECTOR_BYTES { rates.ragged_write } else { 1.0 }
    }

    pub fn bytes_of(&self, operand: Operand) -> f64 {
        self.problem.matrix(operand).map_or(0.0, |matrix| matrix.bytes() as f64)
    }

    /// What must be read at least once.
    pub fn input_bytes(&self) -> f64 {
        let used = self.groups / self.problem.groups().unwrap_or(1) as f64;
        self.bytes_of(Operand::A) + used * self.bytes_of(Operand::B) + self.bytes_of(Operand::Up)
    }

    /// The jobs of the last wave.
    pub fn last_wave(&self) -> f64 {
        if self.signature.grouped { self.active } else { self.jobs - (self.waves - 1.0) * self.room }
    }
}

/// How many groups get a row, if their shares vary as those of experts do: about like a gamma distribution of shape 2.
fn filled_groups(rows: f64, groups: f64) -> f64 {
    (groups * (1.0 - (1.0 + rows / groups / 2.0).powi(-2))).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sms_are_left_idle_only_if_that_costs_no_wave() {
        let pairs = |jobs| persistent_clusters(Target::H100, [2, 1, 1], jobs);
        assert_eq!([64, 65, 128, 129, 132, 133].map(pairs), [64, 66, 64, 66, 66, 64]);
    }
}
