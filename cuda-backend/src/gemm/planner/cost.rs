//! Estimates a plan's time from what it asks of the tensor cores, shared memory, L2 and DRAM.

use std::fmt;

use warpmap_sim::Target;

use super::candidate::Product;
use crate::gemm::{
    Problem,
    kernels::{Form, Signature, div_ceil, sm90::Route, twos},
};

const CYCLES_PER_MICROSECOND: f64 = 1650.0;
const DRAM_BYTES_PER_MICROSECOND: f64 = 2.85e6;
const L2_BYTES_PER_CYCLE_AND_SM: f64 = 44.0;
const SM_BYTES_PER_CYCLE: f64 = 64.0;

/// The clusters that run at once. One lies within a GPC, so the larger ones leave some SMs idle.
pub fn concurrent_clusters(target: Target, cluster: [i64; 3]) -> i64 {
    let (sms, size) = (i64::from(target.sms()), cluster.iter().product::<i64>());
    let usable = if size > 4 {
        sms * 10 / 11
    } else if size > 2 {
        sms * 10 / 11
    } else {
        sms
    };
    (usable / size).max(1)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    blocks: f64,
    waves: f64,
    /// What limits the main loop.
    bound: &'static str,
    main: f64,
    /// Launch, the pipeline's first steps, and epilogues that nothing hides.
    ends: f64,
    /// The kernels before and after the main one.
    others: f64,
}

impl Estimate {
    pub fn microseconds(&self) -> f64 {
        self.main + self.ends + self.others
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { blocks, waves, bound, main, ends, others } = self;
        if *blocks == 0.0 {
            return f.write_str("there is nothing to multiply");
        }
        write!(
            f,
            "about {:.1} µs: {blocks} tiles in {waves} waves take {main:.1}, bound by {bound}; ",
            self.microseconds()
        )?;
        write!(f, "start and epilogue {ends:.1}; other kernels {others:.1}")
    }
}

pub fn estimate(
    problem: &Problem,
    target: Target,
    signature: &Signature,
    repacked: &[Form],
    product: &Product,
) -> Estimate {
    let (tile, cluster, shape) = (product.tile(), product.cluster(), problem.shape);
    let extents = if product.is_swapped() { [shape.n, shape.m, shape.k] } else { [shape.m, shape.n, shape.k] };
    let counts = [0, 1, 2].map(|axis| div_ceil(div_ceil(extents[axis], tile[axis]), cluster[axis]));
    let (size, batch) = (cluster.iter().product::<i64>() as f64, problem.batch as f64);
    let turns = counts[0] as f64 * counts[1] as f64 * signature.partials as f64 * batch;
    let room = concurrent_clusters(target, cluster) as f64;
    let (waves, steps) = ((turns / room).ceil(), div_ceil(counts[2], signature.partials) as f64);
    let [rows, columns, depth] = tile.map(|side| side as f64);
    let depth_bytes = depth * signature.a.element.bytes() as f64;
    let live = [0, 1].map(|axis| tile[axis].min(extents[axis]) as f64);
    let out_bytes = live[0] * live[1] * signature.destination().element.bytes() as f64;

    let tensor = rows * columns * depth_bytes / 8192.0;
    let (math, epilogue, hidden) = match product {
        Product::Simt(config) => {
            let reads = 4.0 * (config.warps[0] as f64 / rows + config.warps[1] as f64 / columns);
            let starved = if config.threads() * config.blocks_per_sm() < 256 { 1.3 } else { 1.0 };
            (rows * columns * depth / 128.0 * (1.1 + reads + 0.5 / depth) * starved, out_bytes / 16.0, false)
        }
        Product::Sm80(config) => {
            let shared = (config.warps[1] as f64 * rows + config.warps[0] as f64 * columns + rows + columns)
                * depth_bytes
                / 128.0;
            ((1.5 * tensor).max(1.2 * shared) + 60.0 + 30.0 / config.stages as f64, out_bytes / 16.0, false)
        }
        Product::Sm90(config) => {
            let narrow = signature
                .sides(config.swapped)
                .iter()
                .zip(tile)
                .any(|(form, side)| !form.is_k_major() && twos(side, 64) < side.min(64));
            let shared = rows / 64.0 * (64.0 + columns) * depth_bytes / 128.0;
            let rate = match Route::new(signature, config) {
                Route::Tma => 64.0,
                Route::Direct | Route::Lanes => 20.0,
            };
            let math = (tensor.max(shared) + 0.08 * shared + 20.0) * if narrow { 1.2 } else { 1.0 };
            (math + if config.stages < 4 { 0.08 * math } else { 0.0 }, out_bytes / rate, config.ping_pong)
        }
    };
    let from_l2 = (live[0] / cluster[1] as f64 + live[1] / cluster[0] as f64) * depth_bytes;
    let share = (turns * size / waves / f64::from(target.sms())).min(1.0);
    let per_step = [
        (math, "arithmetic"),
        ((live[0] + live[1]) * depth_bytes / SM_BYTES_PER_CYCLE, "the SM's link to L2"),
        (from_l2 * share / L2_BYTES_PER_CYCLE_AND_SM, "L2"),
    ];
    let dram = [problem.a, problem.b, problem.d].iter().map(|matrix| matrix.bytes() as f64).sum::<f64>()
        / DRAM_BYTES_PER_MICROSECOND;
    let limits =
        per_step.map(|(cycles, name)| (waves * steps * (cycles + 0.03 * per_step[2].0) / CYCLES_PER_MICROSECOND, name));
    let (main, bound) = limits.into_iter().fold((dram, "DRAM"), |a, b| if b.0 > a.0 { b } else { a });

    let exchange = if cluster[2] > 1 { 1200.0 + rows * columns * 4.0 / 32.0 } else { 0.0 };
    let ends = 1.5 + (epilogue * if hidden { 1.0 } else { waves } + exchange * waves) / CYCLES_PER_MICROSECOND;
    let copies =
        repacked.iter().map(|form| 1.5 + 2.0 * form.operand.of(problem).bytes() as f64 / DRAM_BYTES_PER_MICROSECOND);
    let partial_bytes = 4.0 * signature.partials as f64 * shape.m as f64 * shape.n as f64 * batch;
    let last = if signature.partials > 1 { 1.5 + partial_bytes / DRAM_BYTES_PER_MICROSECOND } else { 0.0 };
    Estimate { blocks: turns * size, waves, bound, main, ends, others: copies.sum::<f64>() + last }
}
