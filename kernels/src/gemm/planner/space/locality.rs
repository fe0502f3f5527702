//! How an `sm90` configuration uses L2: the order of its tiles, their edges, how much it asks for at once, what it evicts
//! first, and when the next launch may start.

use warpmap_sim::{Eviction, tiles::Raster};

use super::Space;
use crate::gemm::{
    Scales, Shape,
    kernels::{
        LINE_BYTES, RASTER, Release, div_ceil,
        sm90::{Config, Locality},
    },
    planner::cost::{Bands, GPC_SMS, L2_BYTES, TPC_SMS, concurrent_clusters},
};

/// M by N by K's bytes, for about 15 µs of the tensor cores. From there on, a launch gains more from the order of its
/// blocks than from an early start.
const LONG_PRODUCT_BYTES: f64 = 12e9;

/// Each band of a group reads that group's B from DRAM, so most groups should be one band.
const GROUP_RASTER: i64 = 16;

/// A GPC merges the requests of this many blocks for one line well. With more, some kernels take a fifth longer.
const MOST_SHARERS: i64 = 6;
/// One wave starts a little sooner if it crosses the grid's shorter side with no bands. Another order must read this much less.
const ORDER_GAIN: f64 = 1.15;
/// The same up to a K at which the wave mostly waits for DRAM, and so minds L2 less.
const SHALLOW_ORDER_GAIN: f64 = 1.5;
const SHALLOW_BYTES: i64 = 2048;

/// A block that waits for zeros falls behind its GPC, whose requests then stop merging. A tile that has no more than this
/// many sums for each row of zeros is shifted inwards. With more, no kernel gained from a shift.
const SUMS_PER_ZERO_ROW: i64 = 500;
/// That holds for one wave of multicasts, or for this many of other blocks. Later ones have drifted apart anyway.
const WAVES_IN_STEP: i64 = 4;
/// Then only TMA's own time for the zeros is lost.
const SUMS_PER_ZERO_ROW_OUT_OF_STEP: i64 = 120;

/// A GPC's requests stop merging when the distinct ones that are pending pass about this. A ring that is one stage too deep
/// then takes up to 20% longer.
const MERGED_BYTES: f64 = 1.08e6;
/// From here on they may stop, if the GPCs do not all cover alike rectangles of tiles.
const UNEVENLY_MERGED_BYTES: f64 = 0.84e6;
/// With fewer stages, the wait for each costs more than that.
const FEWEST_STAGES: i64 = 5;

/// The most stages at which a GPC's requests still merge.
pub struct Merging {
    pub likely: i64,
    pub surely: i64,
}

/// What a configuration has until it proves worth the work of [`Space::locality`].
pub const PLAIN: Locality = Locality {
    raster: Raster::Rows(1),
    inwards: [false; 2],
    operands: Eviction::Normal,
    result: Eviction::Normal,
    warms: false,
    release: Release::AtStart,
};

impl Space<'_> {
    pub(super) fn locality(&self, config: &Config) -> Locality {
        let Config { swapped, tile, cluster, blocks_per_sm, .. } = *config;
        let problem = self.problem;
        let tiles = self.tiles_of(swapped, tile);
        let is_one_wave = tiles <= self.target.sms().into();
        // Where K is split to fill one wave, whoever needs a line needs it at once, and L2 should keep the partial sums.
        let streams = tiles <= i64::from(self.target.sms()) / 4;
        // A few rows read each weight once. A step of one line would evict the next, which L2 fetches with it.
        let is_deep = tile[2] * problem.input().bytes() > LINE_BYTES;
        let decodes = problem.shape.m <= 16 && blocks_per_sm > 1 && is_deep && is_one_wave;
        let first_if = |once| if once { Eviction::First } else { Eviction::Normal };
        let Shape { m, n, k } = problem.shape;
        let product_bytes: f64 = [problem.batch, m, n, k, problem.input().bytes()].map(|x| x as f64).iter().product();
        let release = match blocks_per_sm {
            1 if product_bytes > LONG_PRODUCT_BYTES => Release::AtExit,
            1 => Release::AfterLoads,
            _ => Release::AtStart,
        };
        Locality {
            raster: self.raster(swapped, tile, cluster),
            inwards: [0, 1].map(|axis| self.shifts_inwards(config, axis, tiles)),
            operands: first_if(streams || decodes),
            result: first_if(problem.d.bytes() > L2_BYTES),
            warms: blocks_per_sm == 1 && !self.signature.grouped,
            release,
        }
    }

    /// Whether the zeros beyond an edge would cost more than a last tile that overlaps the one before it.
    fn shifts_inwards(&self, config: &Config, axis: usize, tiles: i64) -> bool {
        let extent = self.oriented(config.swapped).0[axis];
        let overhang = (-extent).rem_euclid(config.tile[axis] * config.cluster[axis]);
        let waves = div_ceil(tiles, self.target.sms().into());
        let keeps_step = waves <= if config.multicasts() { 1 } else { WAVES_IN_STEP };
        let sums_per_row = if keeps_step { SUMS_PER_ZERO_ROW } else { SUMS_PER_ZERO_ROW_OUT_OF_STEP };
        let is_dear = config.tile[0] * config.tile[1] <= overhang * sums_per_row;
        // B's block scales are for whole blocks of N.
        let is_fixed = self.signature.scales == Some(Scales::Block) && (axis == 0) == config.swapped;
        is_dear && extent > config.tile[axis] && !is_fixed && !self.signature.grouped
    }

    /// `None` unless the blocks count on merging for both operands.
    pub(super) fn merging_stages(&self, config: &Config) -> Option<Merging> {
        let extents = self.oriented(config.swapped).0;
        let grid = [0, 1].map(|axis| div_ceil(extents[axis], config.tile[axis]));
        let is_unicast = matches!(config.cluster, [1, 1, 1 | 2]);
        if !is_unicast || grid.contains(&1) || config.stream_k || self.signature.grouped {
            return None;
        }
        let run = GPC_SMS / config.cluster[2] as f64;
        let bands = Bands { grid: grid.map(|count| count as f64), raster: config.locality.raster };
        let rows = |cover: [f64; 2], axis: usize| {
            // Each block at the edge asks for its own zeros.
            let overhang = (grid[axis] * config.tile[axis] - extents[axis]) as f64;
            let overhang = if config.locality.inwards[axis] { 0.0 } else { overhang };
            cover[axis] * config.tile[axis] as f64 + overhang / (cover[axis] * run).max(1.0)
        };
        let most = bands.covers(run).map(|(_, cover)| rows(cover, 0) + rows(cover, 1)).fold(0.0, f64::max);
        let stage_bytes = most * GPC_SMS * (config.tile[2] * self.problem.input().bytes()) as f64;
        // The consumers hold one stage.
        let stages = |pending: f64| (pending / stage_bytes) as i64 + 1;
        let sure = if bands.is_even(run) { MERGED_BYTES } else { UNEVENLY_MERGED_BYTES };
        Some(Merging { likely: stages(MERGED_BYTES).max(FEWEST_STAGES), surely: stages(sure) })
    }

    fn tiles_of(&self, swapped: bool, tile: [i64; 3]) -> i64 {
        let extents = self.oriented(swapped).0;
        div_ceil(extents[0], tile[0]).saturating_mul(div_ceil(extents[1], tile[1]))
    }

    fn raster(&self, swapped: bool, tile: [i64; 3], cluster: [i64; 3]) -> Raster {
        if self.signature.grouped {
            return Raster::Rows(GROUP_RASTER);
        }
        let extents = self.oriented(swapped).0;
        let grid = [0, 1].map(|axis| div_ceil(extents[axis], tile[axis] * cluster[axis]));
        let is_one_wave = self.tiles_of(swapped, tile) <= self.target.sms().into();
        let right = if swapped { self.problem.a } else { self.problem.b };
        // If one operand stays in L2 whatever the order, thin bands write D in the longest runs.
        let writes_most = right.bytes() <= L2_BYTES / 3 && self.problem.d.bytes() > L2_BYTES;
        // A wave that covers a square of D reads the least.
        let square =
            (concurrent_clusters(self.target, cluster) * tile[1] * cluster[1] / (tile[0] * cluster[0])).isqrt();
        let raster = match cluster {
            _ if writes_most && !is_one_wave => Raster::Rows(2 / cluster[0]),
            // A GPC's eight pairs then read the same tiles of the operand that they do not multicast.
            [1, 2, _] => Raster::Rows(RASTER),
            [2, 1, _] => Raster::Columns(RASTER),
            _ if is_one_wave => return of_one_wave(grid, tile, cluster, extents[2] * self.problem.input().bytes()),
            _ => Raster::Rows(square.cast_unsigned().next_power_of_two().cast_signed().clamp(2, RASTER)),
        };
        // A lone whole band takes in the rest, whose few tiles would share little.
        match raster {
            Raster::Rows(band) if grid[0] < 2 * band => Raster::Columns(1),
            Raster::Columns(band) if grid[1] < 2 * band => Raster::Rows(1),
            _ => raster,
        }
    }
}

/// All the tiles run at once, so the GPC that reads the most decides.
fn of_one_wave(grid: [i64; 2], tile: [i64; 3], cluster: [i64; 3], depth_bytes: i64) -> Raster {
    let sides = [0, 1].map(|axis| (tile[axis] * cluster[axis]) as f64);
    let reads = |raster, sms: f64| {
        let bands = Bands { grid: grid.map(|count| count as f64), raster };
        let covers = bands.covers(sms / cluster.iter().product::<i64>() as f64);
        covers.map(|(_, [rows, columns])| rows * sides[0] + columns * sides[1]).fold(0.0, f64::max)
    };
    let is_shallow = depth_bytes <= SHALLOW_BYTES;
    if grid[0].min(grid[1]) > MOST_SHARERS && !is_shallow {
        // A TPC's two blocks should share the larger operand, unless their GPC then reads much more.
        let [rows, columns] = [Raster::Rows(4), Raster::Columns(4)];
        let cost = |raster| reads(raster, GPC_SMS) * reads(raster, TPC_SMS);
        return if cost(columns) < cost(rows) { columns } else { rows };
    }
    let plain = if grid[0] < grid[1] { Raster::Columns(1) } else { Raster::Rows(1) };
    let gain = if is_shallow { SHALLOW_ORDER_GAIN } else { ORDER_GAIN };
    let others = [Raster::Rows(4), Raster::Columns(4), Raster::Rows(1), Raster::Columns(1)];
    let least = others.into_iter().min_by(|&a, &b| reads(a, GPC_SMS).total_cmp(&reads(b, GPC_SMS)));
    least.filter(|&raster| reads(raster, GPC_SMS) * gain < reads(plain, GPC_SMS)).unwrap_or(plain)
}
