//! The pace of the `sm90` family.

use warpmap_sim::tiles::Route;

use super::{
    load::{Load, SECTOR_BYTES},
    pace::{Limit, Pace, slowest},
    rates::Rates,
};
use crate::gemm::{
    Scales,
    kernels::{LINE_BYTES, PROMOTION_DEPTH, sm90::Config, twos},
};

/// About this many consecutive blocks start near each other, unless they are in clusters.
const NEIGHBOURS: f64 = 16.0;
/// Clusters are dealt to this many GPCs by turns, so neighbours are that far apart.
const GPCS: f64 = 8.0;

pub fn pace(rates: &Rates, load: &Load<'_>, config: &Config) -> Pace {
    let step = |clusters| step(rates, load, config, clusters);
    let (full_step, bound) = step(load.active);
    let products = full_step * load.steps;
    let exposed = if config.lag(load.signature) > 0 { rates.exposed } else { 1.0 };
    let epilogue = epilogue(rates, load, config) * exposed;
    // Direct stores pass through L1, and so hold up the other consumer's reads of shared memory.
    let busy = match config.ping_pong && config.route(load.signature) != Route::Direct {
        true => slowest([(products, ""), (epilogue, "")], rates.sharpness).0,
        false => products + epilogue,
    };
    let multicasts = config.cluster[0] * config.cluster[1] > 1;
    let straddling = if load.store_alignment < LINE_BYTES { load.result_bytes() * rates.straddling_store } else { 0.0 };
    let job = (busy + straddling) * if multicasts { 1.0 } else { rates.drift };
    // The share of a tile that each cluster takes of a last wave.
    let share = (load.jobs % load.room / load.room).max(1.0 / Config::RUNS_PER_TILE as f64);
    let streams = config.stream_k && load.jobs % load.room > 0.0;
    let last = if streams { products * share * rates.out_of_step } else { step(load.last_wave()).0 * load.steps };

    let slot_bytes = 4.0 * load.tile[0] * load.tile[1] / config.cluster[2] as f64;
    let fixup = |parts: f64| rates.fixup + slot_bytes * (1.0 + parts) * rates.staged_byte;
    let sharing = match config.splits {
        _ if streams => fixup(1.0 + share.recip()) + load.result_bytes() * rates.direct_byte,
        1 => 0.0,
        splits => fixup(splits as f64),
    };
    let multicast = if multicasts { rates.multicast_start } else { 0.0 };
    let first_load = (tma(rates, load, config, 0) + tma(rates, load, config, 1)) * rates.first_load;
    let start = multicast + config.stages as f64 * rates.stage_start + first_load;
    Pace { working: ((load.waves - 1.0) * (job + rates.job) + last, bound), ends: start + epilogue + sharing }
}

/// While this many clusters run.
fn step(rates: &Rates, load: &Load<'_>, config: &Config, clusters: f64) -> Limit {
    let blocks = clusters * load.cluster_size;
    let tensor = load.tensor_cycles() * rates.cycle;
    // A warpgroup with no rows of its group skips its products.
    let skips = load.signature.grouped && config.team() > 1;
    let rows = if skips { (load.live[0] + 32.0).clamp(64.0, load.tile[0]) } else { load.tile[0] };
    let operand_bytes = rows / 64.0 * (64.0 + load.tile[1]) * load.depth_bytes;
    // A consumer that promotes waits for each of its own products.
    let promoting = config.promoted_tile(load.signature).map_or(0.0, |[rows, columns]| {
        let parts = load.tile[0] * load.tile[1] / (rows * columns) as f64;
        tensor / config.team() as f64 + parts * (load.depth_bytes / PROMOTION_DEPTH as f64).max(1.0) * rates.promotion
    });
    let scaled_sums = if load.signature.scales == Some(Scales::Block) { load.tile[0] * load.tile[1] } else { 0.0 };
    let scaling = scaled_sums * load.depth_bytes / PROMOTION_DEPTH as f64 * rates.scaled_sum;
    let limits = [
        (tensor, "the tensor cores"),
        // Under load the clock drops until the power fits, so moving less data makes the products faster.
        ((operand_bytes * rates.operand_byte + scaling) * blocks / load.sms, "power"),
        (tma(rates, load, config, 0) + tma(rates, load, config, 1), "TMA"),
        ((served(rates, load, config, 0) + served(rates, load, config, 1)) * blocks * rates.l2_byte, "L2"),
        (rates.refill / (config.stages - i64::from(config.reads_ahead())) as f64, "latency"),
        (promoting, "promotion"),
        (load.arriving_bytes() * rates.arriving_byte, "the link to L2"),
    ];
    let (time, bound) = slowest(limits, rates.sharpness);
    (if skips { time * rates.drift } else { time }, bound)
}

/// The blocks that share the loads of one side.
fn sharers(config: &Config, side: usize) -> f64 {
    [config.cluster[1], config.cluster[0]][side] as f64
}

fn tma(rates: &Rates, load: &Load<'_>, config: &Config, side: usize) -> f64 {
    let form = load.sides[side];
    let tile = load.tile[side];
    let pitch = load.problem.matrix(form.operand).map_or(0, |matrix| matrix.pitch);
    let pitch_bytes = pitch * form.element.bytes();
    let line = match twos(pitch_bytes, LINE_BYTES) {
        _ if form.repacked => rates.line,
        LINE_BYTES => rates.line,
        SECTOR_BYTES.. => rates.straddling_line,
        _ => rates.misaligned_line,
    };
    let narrowness = if form.is_k_major() { 1.0 } else { 64.0 / twos(config.tile[side], 64) as f64 };
    // With few waves the block at the edge decides, and of those that share a load, the last.
    let share = tile / sharers(config, side);
    let outside = ((tile - load.loaded(side)) * (1.0 + (load.counts[side] - 1.0) / load.waves)).min(share);
    ((share - outside) * line + outside * rates.outside_line) * narrowness * load.depth_bytes / LINE_BYTES as f64
}

/// The bytes that L2 serves for one block's step. Neighbours' requests for one line are merged.
fn served(rates: &Rates, load: &Load<'_>, config: &Config, side: usize) -> f64 {
    let rows = load.grid[0] / load.groups;
    let band = if load.grid[1] == 1.0 { rows } else { rows.min(config.locality.raster as f64) };
    let area = load.active.min(load.grid[0] * load.grid[1]);
    let width = (area / band).clamp(1.0, load.grid[1]);
    // Consecutive blocks go down a band or along a row, and all read the same tile of one side.
    let (run, shared_side) = if band > 1.0 { (band, 1) } else { (load.grid[1], 0) };
    let readers = match side {
        _ if config.stream_k || sharers(config, side) > 1.0 => 1.0,
        // Some GPCs are full sooner than others, so the pattern holds only in part.
        _ if load.cluster_size > 1.0 && side != shared_side && GPCS % run == 0.0 && area > GPCS => rates.merged,
        _ if load.cluster_size > 1.0 => 1.0,
        _ if side == shared_side => run.min(NEIGHBOURS),
        0 => (NEIGHBOURS / run).min(width).max(1.0),
        _ => (NEIGHBOURS / run).min(area / width).min(rows).max(1.0),
    };
    load.loaded(side) * load.depth_bytes / sharers(config, side) / readers
}

fn epilogue(rates: &Rates, load: &Load<'_>, config: &Config) -> f64 {
    let parts = config.cluster[2];
    let rate = if config.route(load.signature) == Route::Direct { rates.direct_byte } else { rates.staged_byte };
    let sent = 4.0 * load.tile[0] * load.tile[1] * (1.0 - 1.0 / parts as f64);
    load.result_bytes() / parts as f64 * rate * load.raggedness(rates) + sent * rates.exchanged_byte
}
