//! Estimates a plan's time from what it asks of the tensor cores, shared memory, TMA, L2 and DRAM.
//!
//! The terms are physical, and [`rates`] prices them. Other GPUs are costed as if they were H100s with their own number of
//! SMs. Times are in nanoseconds.

use std::fmt;

use warpmap_sim::Target;

use super::{candidate::Product, rates};
use crate::gemm::{
    Problem,
    kernels::{Form, Signature, div_ceil, simt, sm80, sm90, stream::RUNS_PER_TILE, twos},
};

/// The clusters that run at once. One lies within a GPC, so those of more than two blocks leave some SMs idle.
pub fn concurrent_clusters(target: Target, cluster: [i64; 3]) -> i64 {
    let (sms, size) = (i64::from(target.sms()), cluster.iter().product::<i64>());
    (if size > 2 { sms * 10 / 11 } else { sms } / size).max(1)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    tiles: f64,
    waves: f64,
    /// What limits the main kernel most.
    bound: &'static str,
    main: f64,
    /// The kernels before and after it.
    others: f64,
}

impl Estimate {
    pub fn microseconds(&self) -> f64 {
        (self.main + self.others) / 1000.0
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tiles, waves, bound, others, .. } = self;
        let waves = (waves * 100.0).round() / 100.0;
        if *tiles == 0.0 {
            return f.write_str("there is nothing to multiply");
        }
        write!(f, "about {:.1} µs: {tiles} tiles in {waves} waves, bound by {bound}", self.microseconds())?;
        if *others > 0.0 { write!(f, ", with {:.1} µs for copies and partial sums", others / 1000.0) } else { Ok(()) }
    }
}

/// Limits that act at once. The largest counts most, but others that are near it add a little.
fn slowest<const N: usize>(limits: [(f64, &'static str); N], sharpness: f64) -> (f64, &'static str) {
    let (most, name) = limits.into_iter().fold((0.0, ""), |a, b| if b.0 > a.0 { b } else { a });
    (most * limits.iter().map(|(time, _)| (time / most).powf(sharpness)).sum::<f64>().powf(sharpness.recip()), name)
}

/// How a problem falls into one kernel's tiles.
struct Load<'a> {
    problem: &'a Problem,
    signature: &'a Signature,
    /// The kernel's rows and columns of one tile.
    tile: [f64; 2],
    /// How many of them lie inside the matrix, on average.
    live: [f64; 2],
    /// The tiles along each axis.
    counts: [f64; 2],
    depth_bytes: f64,
    waves: f64,
    /// The share of the SMs that are busy.
    busy: f64,
}

/// What one block takes.
struct Pace {
    step: (f64, &'static str),
    /// The epilogues that hold up its later tiles.
    between: f64,
    /// Its start and its last epilogue.
    ends: f64,
}

impl Load<'_> {
    /// With `wgmma` at full rate.
    fn tensor(&self) -> f64 {
        self.tile[0] * self.tile[1] * self.depth_bytes / 4096.0 * rates::CYCLE
    }

    fn result_bytes(&self) -> f64 {
        self.live[0] * self.live[1] * self.signature.destination().element.bytes() as f64
    }

    /// The families that load through their lanes.
    fn pace_of_lanes(&self, arithmetic: f64) -> Pace {
        let link = (self.live[0] + self.live[1]) * self.depth_bytes * rates::LINK_BYTE * 1.5;
        let epilogue = 1500.0 + self.result_bytes() * rates::LANE_STORE_BYTE;
        Pace {
            step: slowest([(arithmetic, "arithmetic"), (link, "the link to L2")], rates::SHARPNESS),
            between: (self.waves - 1.0) * epilogue,
            ends: epilogue,
        }
    }

    fn simt(&self, config: &simt::Config) -> Pace {
        let ([rows, columns], warps) = (self.tile, config.warps.map(|warps| warps as f64));
        let reads = 4.0 * (warps[0] / rows + warps[1] / columns);
        // An SM needs eight warps to hide its latencies, and gets them from several blocks if there are enough.
        let resident = warps[0] * warps[1] * self.waves.min(config.blocks_per_sm() as f64);
        self.pace_of_lanes(
            rows * columns * config.tile[2] as f64 / 128.0
                * rates::CYCLE
                * (1.0 + reads)
                * (8.0 / resident).max(1.0).powf(0.6),
        )
    }

    fn sm80(&self, config: &sm80::Config) -> Pace {
        let ([rows, columns], warps) = (self.tile, config.warps.map(|warps| warps as f64));
        let shared = ((warps[1] + 1.0) * rows + (warps[0] + 1.0) * columns) * self.depth_bytes * rates::SHARED_BYTE;
        let starved = (8.0 / (warps[0] * warps[1] * self.waves)).max(1.0).powf(0.4);
        self.pace_of_lanes((1.6 * self.tensor()).max(1.1 * shared) * starved + 150.0 / config.stages as f64)
    }

    fn sm90(&self, config: &sm90::Config) -> Pace {
        let ([rows, columns], sides) = (self.tile, self.signature.sides(config.swapped));
        let (mut lines, mut from_l2) = (0.0, 0.0);
        for (side, form) in sides.into_iter().enumerate() {
            // TMA moves a line of up to 128 bytes at a time. One that straddles two of L2's, or lies outside, is slow.
            let (matrix, share) = (form.operand.of(self.problem), self.depth_bytes / config.cluster[1 - side] as f64);
            let straddles = !form.repacked && matrix.pitch * form.element.bytes() % 128 != 0;
            let narrow = if form.is_k_major() { 1.0 } else { 64.0 / twos(config.tile[side], 64) as f64 };
            // All the blocks that read one tile wait on the same slices of L2.
            let crowd =
                rates::CROWDED_LINE * (self.counts[1 - side] / config.cluster[1 - side] as f64).min(128.0) / 64.0;
            // With few waves, the block at the edge decides.
            let outside = ((self.tile[side] - self.live[side]) * (1.0 + (self.counts[side] - 1.0) / self.waves))
                .min(self.tile[side]);
            let inside =
                (self.tile[side] - outside) * (if straddles { rates::STRADDLING_LINE } else { rates::LINE } + crowd);
            lines += (inside + outside * rates::OUTSIDE_LINE) * share / 128.0 * narrow;
            from_l2 += self.live[side] * share;
        }
        let (operands, arriving) =
            (rows / 64.0 * (64.0 + columns) * self.depth_bytes, (self.live[0] + self.live[1]) * self.depth_bytes);
        // Under load the clock drops until the power fits, so moving less data makes the products faster.
        let energy = self.live[0] * self.live[1] * self.depth_bytes / 4096.0 * rates::CYCLE_ENERGY
            + arriving * rates::LINK_ENERGY
            + from_l2 * rates::L2_ENERGY
            + operands * rates::OPERAND_ENERGY;
        let limits = [
            (self.tensor(), "the tensor cores"),
            (energy * self.busy, "power"),
            (operands * rates::SHARED_BYTE, "shared memory"),
            (arriving * rates::LINK_BYTE, "the link to L2"),
            (lines, "TMA"),
            (rates::LOAD_LATENCY / (config.stages - 1) as f64, "latency"),
        ];
        let (time, bound) = slowest(limits, rates::SHARPNESS);
        // In the first wave it helps to share the larger operand, which comes from DRAM. Sharing the other one, which stays
        // in L2, only ties blocks together.
        let skew = (self.counts[1] * columns / (self.counts[0] * rows)).log2().clamp(-3.0, 3.0) / self.waves.powi(2);
        let time = time * (1.0 + rates::SKEW * skew * (config.cluster[1] - config.cluster[0]) as f64);
        let overhead =
            rates::STEP + rates::WARPGROUP * config.team() as f64 + rates::MULTICAST * (config.sharers() - 1) as f64;
        let step = ((time + overhead) * if config.blocks_per_sm > 1 { rates::DOUBLING } else { 1.0 }, bound);

        let rate = match sm90::Route::new(self.signature, config) {
            sm90::Route::Tma => rates::TMA_STORE_BYTE,
            sm90::Route::Lanes => rates::LANE_STORE_BYTE,
            sm90::Route::Direct => rates::DIRECT_STORE_BYTE,
        };
        let exchange =
            if config.cluster[2] > 1 { rates::EXCHANGE + 4.0 * rows * columns * rates::EXCHANGE_BYTE } else { 0.0 };
        let epilogue = rates::EPILOGUE
            + self.result_bytes() / config.cluster[2] as f64
                * rate
                * (1.0 + rates::LONE_EPILOGUE / config.team() as f64)
            + exchange;
        let exposed = match () {
            () if config.ping_pong => rates::EXPOSED_BY_TURNS,
            () if config.lag() > 0 => rates::EXPOSED,
            () => 1.0,
        };
        let start = if config.cluster == [1; 3] { 0.0 } else { rates::CLUSTER_START }
            + if config.blocks_per_sm > 1 { 0.0 } else { rates::PROLOGUE };
        Pace { step, between: epilogue * exposed * (self.waves - 1.0), ends: start + epilogue }
    }
}

/// The waves of stream-K, and the time that its pieces take to be stored and added up.
fn streamed(turns: f64, clusters: f64, cluster_size: f64, slot_bytes: f64) -> (f64, f64) {
    // The pieces of a wave are at different steps of K, so they share less through L2.
    const OUT_OF_STEP: f64 = 1.4;
    let (full, tiles) = ((turns / clusters).floor(), turns % clusters);
    if tiles == 0.0 {
        return (full, 0.0);
    }
    let run = (tiles / clusters).max(1.0 / RUNS_PER_TILE as f64);
    let slots = (tiles / run + tiles) * cluster_size;
    let stores = 2.0 * slot_bytes * rates::DIRECT_STORE_BYTE;
    (full + run * OUT_OF_STEP, stores + rates::FURTHER_LAUNCH + slots * slot_bytes / rates::DRAM_RATE)
}

pub fn estimate(
    problem: &Problem,
    target: Target,
    signature: &Signature,
    repacked: &[Form],
    product: &Product,
) -> Estimate {
    let (tile, cluster, shape, batch) = (product.tile(), product.cluster(), problem.shape, problem.batch as f64);
    let extents = if product.is_swapped() { [shape.n, shape.m, shape.k] } else { [shape.m, shape.n, shape.k] };
    let [down, across, deep] = [0, 1, 2].map(|axis| div_ceil(div_ceil(extents[axis], tile[axis]), cluster[axis]));
    let turns = down as f64 * across as f64 * signature.partials as f64 * batch;
    let (size, clusters) = (cluster.iter().product::<i64>() as f64, concurrent_clusters(target, cluster) as f64);
    let tiles = turns * size;
    let (waves, stream) = match product.is_streamed() {
        true => streamed(turns, clusters, size, 4.0 * (tile[0] * tile[1]) as f64),
        false => ((turns / clusters).ceil(), 0.0),
    };
    let counts = [(down * cluster[0]) as f64, (across * cluster[1]) as f64];
    let load = Load {
        problem,
        signature,
        tile: [tile[0] as f64, tile[1] as f64],
        live: [0, 1].map(|axis| extents[axis] as f64 / counts[axis]),
        counts,
        depth_bytes: (tile[2] * signature.a.element.bytes()) as f64,
        waves: waves.ceil(),
        busy: turns.min(clusters) * size / f64::from(target.sms()),
    };
    let pace = |load: &Load<'_>| match product {
        Product::Simt(config) => load.simt(config),
        Product::Sm80(config) => load.sm80(config),
        Product::Sm90(config) => load.sm90(config),
    };
    let Pace { step, between, ends } = pace(&load);
    // A last wave that leaves SMs idle may run at a higher clock.
    let rest = if product.is_streamed() { clusters } else { turns - (waves - 1.0) * clusters };
    let busy = rest * size / f64::from(target.sms());
    let last = pace(&Load { busy, ..load }).step.0;
    let dram = (problem.a.bytes() as f64 + problem.b.bytes() as f64 + rates::WRITE * problem.d.bytes() as f64)
        / rates::DRAM_RATE;
    // DRAM is kept busiest by all the SMs, and idles between launches unless the next one's blocks are in place.
    let is_ready = matches!(product, Product::Sm90(config) if config.blocks_per_sm > 1);
    let dram = dram * (1.0 + rates::IDLE_SMS * (1.0 - busy) / waves.min(1.0 + waves / 4.0))
        + if is_ready { 0.0 } else { rates::DRAM_GAP };
    let stepping = ((waves - 1.0) * step.0 + last) * div_ceil(deep, signature.partials) as f64;
    let (time, bound) = slowest([(stepping + between, step.1), (dram, "DRAM")], rates::DRAM_SHARPNESS);

    let copies = repacked
        .iter()
        .map(|form| rates::FURTHER_LAUNCH + 2.0 * form.operand.of(problem).bytes() as f64 / rates::COPY_RATE);
    let partial_bytes = 4.0 * signature.partials as f64 * shape.m as f64 * shape.n as f64 * batch;
    let finish = if signature.partials > 1 { rates::FURTHER_LAUNCH + partial_bytes * rates::PARTIAL_BYTE } else { 0.0 };
    Estimate { tiles, waves, bound, main: rates::LAUNCH + time + ends, others: copies.sum::<f64>() + finish + stream }
}
