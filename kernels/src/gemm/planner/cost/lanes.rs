//! The pace of the families that load through their lanes.

use super::{
    load::Load,
    pace::{Limit, Pace, slowest},
    rates::Rates,
};
use crate::gemm::kernels::{simt, sm80};

/// An SM needs this many warps to hide its latencies, and gets them from several blocks if there are enough.
const WARPS: f64 = 8.0;

/// What one block asks of its SM in a step.
struct Block {
    arithmetic: f64,
    shared_bytes: f64,
    warps: f64,
    stages: f64,
    /// How many fit an SM.
    resident: f64,
}

/// Of this many blocks on one SM together.
fn step(rates: &Rates, block: &Block, blocks: f64) -> Limit {
    let starved = blocks * (WARPS / (block.warps * blocks)).max(1.0).powf(rates.starving);
    let limits = [
        (block.arithmetic * starved, "arithmetic"),
        (block.shared_bytes * rates.shared_byte * starved, "shared memory"),
        (rates.lane_refill / (block.stages - 1.0), "latency"),
    ];
    slowest(limits, rates.sharpness)
}

fn pace(rates: &Rates, load: &Load<'_>, block: &Block) -> Pace {
    // A grouped launch has one block for each SM.
    let resident = if load.signature.grouped { 1.0 } else { block.resident };
    let full_rounds = (load.waves / resident).ceil() - 1.0;
    let (full, _) = step(rates, block, resident);
    let (last, bound) = step(rates, block, (load.waves - full_rounds * resident).max(1.0));
    let ends = rates.lane_job + load.result_bytes() * rates.direct_byte;
    Pace {
        fetched_bytes: 0.0,
        working: ((full_rounds * full + last) * load.steps + (load.waves - 1.0) * ends, bound),
        ends,
    }
}

pub fn simt(rates: &Rates, load: &Load<'_>, config: &simt::Config) -> Pace {
    let [rows, columns] = load.tile;
    let [down, across] = config.warps.map(|warps| warps as f64);
    let depth = config.tile[2] as f64;
    let block = Block {
        arithmetic: rows * columns * depth / 128.0 * rates.cycle * rates.lane_issue,
        // Four or eight lanes read each value, and a wavefront serves two of them at once.
        shared_bytes: 4.0 * depth * (4.0 * across * rows + 2.0 * down * columns),
        warps: down * across,
        stages: simt::STAGES as f64,
        resident: config.blocks_per_sm() as f64,
    };
    pace(rates, load, &block)
}

pub fn sm80(rates: &Rates, load: &Load<'_>, config: &sm80::Config) -> Pace {
    let [rows, columns] = load.tile;
    let [down, across] = config.warps.map(|warps| warps as f64);
    let by_registers = 65536.0 / (rows * columns + 32.0 * down * across * 100.0);
    let by_memory = load.shared_bytes / config.shared_bytes(load.signature) as f64;
    let block = Block {
        arithmetic: load.tensor_cycles() * rates.cycle * rates.lane_issue,
        shared_bytes: ((across + 1.0) * rows + (down + 1.0) * columns) * load.depth_bytes,
        warps: down * across,
        stages: config.stages as f64,
        resident: by_registers.min(by_memory).floor().max(1.0),
    };
    pace(rates, load, &block)
}
