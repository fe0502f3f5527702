//! Which block takes which tile, and which range of K.

mod fixup;
mod groups;
mod job;
mod placement;
mod raster;
mod stream;

use std::array;

pub use fixup::Fixup;
pub use job::Job;
use job::Share;
pub use raster::Raster;
use stream::Stream;

use warpmap_layout::Axis;

use super::Cluster;
use crate::{Builder, Condition, Index, IntoIndex, IntoPair, Tensor};

/// Describes a [`Work`]. By default each block takes one tile, row by row, with one step of K.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct WorkBuilder<'k> {
    k: &'k Builder,
    extents: [Index<'k>; 2],
    tile: [i64; 2],
    batch: Index<'k>,
    steps: Index<'k>,
    cluster: [i64; 3],
    splits: i64,
    raster: Raster,
    resident: Option<Index<'k>>,
    runs_per_tile: Option<i64>,
    offsets: Option<Tensor<'k>>,
    /// For each axis whose last tile is shifted inwards, the multiple at which that starts.
    inwards: [Option<i64>; 2],
}

impl Builder {
    /// Starts to describe the work on a matrix of these rows and columns, in tiles of this extent.
    #[track_caller]
    pub fn work<'k>(&'k self, extents: impl IntoPair<'k>, tile: [i64; 2]) -> WorkBuilder<'k> {
        WorkBuilder {
            k: self,
            extents: extents.into_pair(self),
            tile,
            batch: self.index(1),
            steps: self.index(1),
            cluster: [1; 3],
            splits: 1,
            raster: Raster::Rows(1),
            resident: None,
            runs_per_tile: None,
            offsets: None,
            inwards: [None; 2],
        }
    }
}

impl<'k> WorkBuilder<'k> {
    /// Repeats the work for each matrix of a batch.
    #[track_caller]
    pub fn batch(self, count: impl IntoIndex<'k>) -> Self {
        Self { batch: self.k.index(count), ..self }
    }

    /// Gives each tile this many steps along K.
    #[track_caller]
    pub fn steps(self, count: impl IntoIndex<'k>) -> Self {
        Self { steps: self.k.index(count), ..self }
    }

    /// Groups the blocks into clusters of this many along the rows, the columns and K.
    pub fn cluster(self, cluster: [i64; 3]) -> Self {
        Self { cluster, ..self }
    }

    /// Cuts K into this many splits, each for a cluster of its own.
    pub fn split_k(self, splits: i64) -> Self {
        Self { splits, ..self }
    }

    /// Sets the order of the tiles. In clusters, a band should share the operand that is not multicast.
    pub fn raster(self, raster: Raster) -> Self {
        Self { raster, ..self }
    }

    /// Moves the last tile along an axis back into the matrix, to a multiple of `step`. TMA takes longer to make up zeros
    /// beyond an edge than to load. [`Job::crop`] keeps the tile before it from writing what they share.
    pub fn shift_inwards(mut self, axis: Axis, step: i64) -> Self {
        self.inwards[axis.index()] = Some(step);
        self
    }

    /// Launches at most this many clusters, each of which goes on to further tiles.
    #[track_caller]
    pub fn persistent(self, clusters: impl IntoIndex<'k>) -> Self {
        Self { resident: Some(self.k.index(clusters)), ..self }
    }

    /// In a persistent launch, deals the steps of a last, partly filled wave evenly to the clusters. A cluster gets at
    /// least this fraction of a tile, even if others are then idle.
    pub fn stream_k(self, runs_per_tile: i64) -> Self {
        Self { runs_per_tile: Some(runs_per_tile), ..self }
    }

    /// In a persistent launch, cuts the rows into groups that end at these [ascending](Tensor::ascending_to) offsets. A job's
    /// batch is then its group.
    pub fn groups(self, offsets: Tensor<'k>) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Sets the kernel's grid and cluster.
    #[track_caller]
    pub fn launch(mut self) -> Work<'k> {
        let k = self.k;
        let _site = k.call_site();
        let counts = self.tile.into_iter().chain([self.splits, self.raster.band()]).chain(self.runs_per_tile);
        let counts = counts.chain(self.inwards.into_iter().flatten());
        let valid = counts.into_iter().all(|count| (1..=1 << 24).contains(&count))
            && self.cluster.iter().all(|blocks| (1..=8).contains(blocks));
        if !k.require(valid, || "a tile's sides and counts are from 1 to 2^24, and a cluster's from 1 to 8".into()) {
            self = k.work(self.extents, [1; 2]);
        }
        let streams = self.runs_per_tile.is_some();
        k.require(!streams || self.resident.is_some() && self.splits * self.cluster[Cluster::K] == 1, || {
            "stream-K needs a persistent launch, and no other split of K".into()
        });
        let is_plain = self.splits * self.cluster[Cluster::K] == 1 && !streams && self.batch.value() == Some(1);
        let is_by_rows = matches!(self.raster, Raster::Rows(_));
        k.require(self.offsets.is_none() || self.resident.is_some() && is_plain && is_by_rows, || {
            "groups need a persistent launch in bands of rows, with no batch and no split of K".into()
        });
        k.require(self.offsets.is_none() || self.inwards == [None; 2], || {
            "the tiles of groups cannot be shifted".into()
        });
        let tiles: [_; 2] = array::from_fn(|axis| self.extents[axis].div_ceil(self.tile[axis]));
        let grid: [_; 2] = array::from_fn(|axis| tiles[axis].div_ceil(self.cluster[axis]));
        let jobs = grid[0] * grid[1] * self.splits * self.batch;
        let clusters = match self.resident {
            Some(resident) if streams || self.offsets.is_some() => resident,
            Some(resident) => jobs.min(resident),
            None => jobs,
        };
        let size: i64 = self.cluster.iter().product();
        k.cluster(size);
        let block = k.grid(clusters * size);
        Work {
            plan: self,
            tiles,
            grid,
            jobs,
            clusters,
            own: placement::cluster_number(block / size, clusters, size),
            cluster: Cluster::new(k, self.cluster, block),
            stream: self.runs_per_tile.map(|runs| Stream::new(jobs, self.steps, clusters, runs)),
        }
    }
}

/// A list of jobs, each a tile with a range of K, dealt to the blocks of a launch. Each team goes through the same list.
#[derive(Clone, Copy, Debug)]
pub struct Work<'k> {
    plan: WorkBuilder<'k>,
    /// Along the rows and the columns: in blocks, and in clusters.
    tiles: [Index<'k>; 2],
    grid: [Index<'k>; 2],
    /// Each is for one cluster.
    jobs: Index<'k>,
    clusters: Index<'k>,
    /// The number of this block's cluster.
    own: Index<'k>,
    cluster: Cluster<'k>,
    stream: Option<Stream<'k>>,
}

impl<'k> Work<'k> {
    /// This block's cluster.
    pub fn cluster(&self) -> Cluster<'k> {
        self.cluster
    }

    /// The blocks of the launch.
    pub fn blocks(&self) -> Index<'k> {
        self.clusters * self.cluster.size()
    }

    /// The blocks that share a tile's K, stream-K apart.
    pub fn parts(&self) -> i64 {
        self.plan.splits * self.plan.cluster[Cluster::K]
    }

    /// The first step of one of those parts. The earlier ones take a step more where they cannot be equal.
    pub fn first_step(&self, part: Index<'k>) -> Index<'k> {
        part * (self.plan.steps / self.parts()) + part.min(self.plan.steps % self.parts())
    }

    /// Whether blocks of different clusters share some tile's K, and so need a [`Fixup`].
    pub fn shares_tiles(&self) -> bool {
        self.stream.is_some() || self.plan.splits > 1
    }

    /// Builds `body` for each of this block's jobs.
    #[track_caller]
    pub fn for_each(&self, body: impl FnOnce(Job<'k>)) {
        self.for_each_or(body, |_| {});
    }

    /// As [`Work::for_each`]. Where the work has groups, `ungrouped` gets the tiles of the rows after the last one.
    #[track_caller]
    pub fn for_each_or(&self, body: impl FnOnce(Job<'k>), ungrouped: impl FnOnce(Job<'k>)) {
        let k = self.plan.k;
        let site = k.call_site();
        let body = |job| site.leave(|| body(job));
        if let Some(offsets) = self.plan.offsets {
            return self.for_each_in_groups(offsets, body, |job| site.leave(|| ungrouped(job)));
        }
        let take = |number: Index<'k>| {
            let (job, is_sound) = match self.stream {
                Some(stream) => self.streamed_job(stream, number),
                None => (self.job(number), k.condition(true)),
            };
            self.declare(&job, is_sound);
            body(Job { is_first: number.equals(self.own), ..job });
        };
        if self.plan.resident.is_none() {
            return take(self.own);
        }
        let end = self.stream.map_or(self.jobs, |stream| stream.whole + stream.pieces_of(self.own) * self.clusters);
        k.range("job", self.own, end).step(self.clusters).for_each(take);
    }

    /// Lets kernel scope check that each step of each tile is taken once. A job that is not sound counts as missed.
    fn declare(&self, job: &Job<'k>, is_sound: Condition<'k>) {
        let [rows, columns] = self.tiles;
        let [row, column] = job.tile;
        let number = (job.batch.wide() * rows + row) * columns + column;
        let counts = row.less(rows) & column.less(columns) & is_sound;
        self.plan.k.visit(counts.select(number, -1), job.first_step, job.first_step + job.step_count);
    }

    fn job(&self, number: Index<'k>) -> Job<'k> {
        let WorkBuilder { k, splits, .. } = self.plan;
        let per_matrix = self.grid[0] * self.grid[1];
        let is_single = self.plan.batch.value() == Some(1) && splits == 1;
        let [matrix, within] =
            if is_single { [k.index(0), number] } else { [number / per_matrix, number % per_matrix] };
        let job = self.job_at(matrix / splits, raster::locate(within, self.grid, self.plan.raster), matrix % splits);
        let tile = job.batch * per_matrix + within;
        let share = || Share {
            is_shared: k.condition(true),
            tile,
            slot: tile * splits + job.split,
            slots: [tile * splits, (tile + 1) * splits],
            most: splits,
        };
        Job { share: (splits > 1).then(share), ..job }
    }

    /// `at` is the cluster's row and column.
    fn job_at(&self, batch: Index<'k>, at: [Index<'k>; 2], split: Index<'k>) -> Job<'k> {
        let WorkBuilder { k, cluster, .. } = self.plan;
        let tile: [_; 2] = array::from_fn(|axis| at[axis] * cluster[axis] + self.cluster.place[axis]);
        let part = split * cluster[Cluster::K] + self.cluster.place[Cluster::K];
        let spans = [0, 1].map(|axis| self.span(axis, tile[axis]));
        Job {
            k,
            batch,
            tile,
            origin: spans.map(|(start, _)| start),
            extent: self.plan.tile,
            ends: spans.map(|(_, end)| end),
            end_row: None,
            split,
            first_step: self.first_step(part),
            step_count: self.first_step(part + 1) - self.first_step(part),
            is_first: k.condition(true),
            share: None,
        }
    }

    /// Where a tile starts along an axis, and where its own part ends if the last tile is shifted over it.
    fn span(&self, axis: usize, tile: Index<'k>) -> (Index<'k>, Option<Index<'k>>) {
        let side = self.plan.tile[axis];
        let Some(step) = self.plan.inwards[axis] else { return (tile * side, None) };
        let extent = self.plan.extents[axis];
        let last = (extent - side).max(0).div_ceil(step) * step;
        let is_last = tile.equals(self.tiles[axis] - 1);
        ((tile * side).min(last), Some(is_last.select(extent, last)))
    }

    /// The job, and whether its slot is the first or the last of its tile exactly when its steps are.
    fn streamed_job(&self, stream: Stream<'k>, number: Index<'k>) -> (Job<'k>, Condition<'k>) {
        // The later tile comes first. Then the clusters that start a tile keep step along K, and so do those that end one,
        // and they find each other's operands in L2.
        let is_piece = !number.less(stream.whole);
        let is_second = !number.less(stream.whole + self.clusters);
        let tile = (stream.tiles_of(self.own)[1] - is_second.select(2, 1)).max(0);
        let [first, end] = stream.steps_of(self.own, tile);
        let slots = stream.clusters_of(tile).map(|cluster| cluster + tile);
        let slot = self.own + tile;
        let agree = |a: Condition<'k>, b: Condition<'k>| a.select(1, 0).equals(b.select(1, 0));
        let is_sound = agree(slot.equals(slots[0]), first.equals(0))
            & agree(slot.equals(slots[1] - 1), end.equals(self.plan.steps));
        let job = Job {
            first_step: is_piece.select(first, 0),
            step_count: is_piece.select(end - first, self.plan.steps),
            share: Some(Share { is_shared: is_piece, tile, slot, slots, most: stream.runs_per_tile + 1 }),
            ..self.job(is_piece.select(stream.whole + tile, number).max(0).min(self.jobs - 1))
        };
        (job, !is_piece | is_sound)
    }
}
