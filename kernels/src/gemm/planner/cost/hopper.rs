//! The pace of the `sm90` family.

use warpmap_sim::tiles::Route;

use super::{
    load::Load,
    pace::{Limit, Pace, slowest},
    rates::Rates,
    traffic::Traffic,
};
use crate::gemm::{
    Scales,
    kernels::{LINE_BYTES, PROMOTION_DEPTH, RASTER, sm90::Config},
};

pub fn pace(rates: &Rates, load: &Load<'_>, config: &Config) -> Pace {
    let traffic = Traffic::new(rates, load, config);
    let step = |clusters| step(rates, load, config, &traffic, clusters);
    let (full_step, bound) = step(load.active);
    let products = full_step * load.steps;
    let exposed = if config.lag(load.signature) > 0 { rates.exposed } else { 1.0 };
    let epilogue = epilogue(rates, load, config) * exposed;
    // Direct stores pass through L1, and so hold up the other consumer's reads of shared memory.
    let busy = match config.ping_pong && config.route(load.signature) != Route::Direct {
        true => slowest([(products, ""), (epilogue, "")], rates.turn_sharpness).0,
        false => products + epilogue,
    };
    let straddling = if load.store_alignment < LINE_BYTES { load.result_bytes() * rates.straddling_store } else { 0.0 };
    let shifting = if config.multicasts() && load.room % RASTER as f64 != 0.0 { rates.shifted_wave } else { 1.0 };
    let job = (busy + straddling) * shifting;
    // The share of a tile that each cluster takes of a last wave.
    let share = (load.jobs % load.room / load.room).max(1.0 / Config::RUNS_PER_TILE as f64);
    let streams = config.stream_k && load.jobs % load.room > 0.0;
    let last = if streams { products * share * rates.out_of_step } else { step(load.last_wave()).0 * load.steps };

    let slot_bytes = 4.0 * load.tile[0] * load.tile[1] / config.cluster[2] as f64;
    let passing = |parts: f64| slot_bytes * (1.0 + parts) * rates.staged_byte;
    let sharing = match config.splits {
        _ if streams => rates.fixup + passing(1.0 + share.recip()) + load.result_bytes() * rates.direct_byte,
        1 => 0.0,
        splits => rates.fixup + passing(splits as f64),
    };
    let multicast = if config.multicasts() { rates.multicast_start } else { 0.0 };
    let first_load = traffic.tma * rates.first_load;
    let banding = if config.locality.raster.band() > 1 { rates.banded_start } else { 0.0 };
    let start = multicast + banding + config.stages as f64 * rates.stage_start + first_load;
    let last_store = if config.route(load.signature) == Route::Tma { rates.tma_store } else { 0.0 };
    let stagger = if config.lag(load.signature) > 0 { rates.stagger } else { 0.0 };
    let ends = start + epilogue + last_store + stagger + sharing;
    let fetched_bytes = traffic.fetched * load.steps * load.jobs * load.cluster_size;
    Pace { fetched_bytes, working: ((load.waves - 1.0) * job + last, bound), ends }
}

/// While this many clusters run.
fn step(rates: &Rates, load: &Load<'_>, config: &Config, traffic: &Traffic, clusters: f64) -> Limit {
    let blocks = clusters * load.cluster_size;
    let tensor = load.tensor_cycles() * rates.cycle;
    let operand_bytes = load.tile[0] / 64.0 * (64.0 + load.tile[1]) * load.depth_bytes;
    let has_block_scales = load.signature.scales == Some(Scales::Block);
    // A consumer that promotes waits for each of its own products.
    let promoting = config.promoted_tile(load.signature).map_or(0.0, |[rows, columns]| {
        let parts = load.tile[0] * load.tile[1] / (rows * columns) as f64;
        let factors = if has_block_scales && config.swapped { columns as f64 * rates.column_factor } else { 0.0 };
        let promotions = parts * (load.depth_bytes / PROMOTION_DEPTH as f64).max(1.0);
        tensor / config.team() as f64 + promotions * (rates.promotion + factors)
    });
    let scaled_sums = if has_block_scales { load.tile[0] * load.tile[1] } else { 0.0 };
    let scaling = scaled_sums * load.depth_bytes / PROMOTION_DEPTH as f64 * rates.scaled_sum;
    let moving = traffic.arriving * rates.arriving_byte + traffic.carried * rates.carried_byte;
    let energy = operand_bytes * rates.operand_byte + moving + scaling;
    // Under load the clock drops until the power fits, so moving less data makes the products faster.
    let duration = tensor * load.steps * load.jobs / load.room;
    let throttling = energy * blocks / load.sms * duration / (duration + rates.clock_drop);
    let serving = traffic.served * (rates.gpc_byte + blocks * rates.l2_byte);
    let scaled_rows = if has_block_scales { load.tile[0] * load.depth_bytes / PROMOTION_DEPTH as f64 } else { 0.0 };
    let staged_bytes = operand_bytes + config.stage_bytes(load.signature) as f64;
    let limits = [
        (tensor + throttling, "the tensor cores"),
        (staged_bytes * rates.stage_byte + scaled_rows * rates.row_factor, "shared memory"),
        (traffic.tma, "TMA"),
        (serving, "L2"),
        (traffic.filled * rates.filled_byte, "the zeros outside a matrix"),
        (rates.refill / (config.stages - i64::from(config.reads_ahead())) as f64, "latency"),
        (promoting, "promotion"),
        (rates.step + load.depth_bytes * rates.depth_byte, "the pace of its steps"),
    ];
    let (merged, bound) = slowest(limits, rates.sharpness);
    let time = expected(rates, load, traffic, merged, blocks);
    // A warpgroup with no rows of its group skips its products, so its block runs ahead of those that share its loads.
    let skips = load.signature.grouped && config.team() > 1;
    let skipping = if skips { rates.skipping } else { 1.0 };
    (time * skipping, bound)
}

/// The mean of a step that takes `merged` while a GPC's blocks keep step, which they do less the longer a job is.
fn expected(rates: &Rates, load: &Load<'_>, traffic: &Traffic, merged: f64, blocks: f64) -> f64 {
    let scattered = traffic.scattered * rates.scattered_byte * blocks / load.sms;
    let odds = load.steps * rates.scattering;
    // The later waves have paid for their drift already.
    let lost = (scattered - merged).max(0.0) * odds / (1.0 + odds) / load.waves;
    let straddling = if traffic.straddles_gpcs { load.steps * rates.straddling_drift } else { 0.0 };
    (merged + lost) * (1.0 + straddling)
}

fn epilogue(rates: &Rates, load: &Load<'_>, config: &Config) -> f64 {
    let parts = config.cluster[2];
    let rate = match config.route(load.signature) {
        Route::Direct => rates.direct_byte,
        _ if config.is_transposed(load.signature) => rates.transposed_byte,
        _ => rates.staged_byte,
    };
    let sent = 4.0 * load.tile[0] * load.tile[1] * (1.0 - 1.0 / parts as f64);
    let exchange = (parts as f64).log2() * rates.exchange + sent * rates.exchanged_byte;
    load.result_bytes() / parts as f64 * rate * load.raggedness(rates) + exchange
}
