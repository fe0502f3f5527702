//! Estimates a plan's time from what it asks of the tensor cores, shared memory, TMA, L2 and DRAM.
//!
//! The terms are physical, and [`rates`] prices them. Other GPUs are costed as if they were H100s with their own number of
//! SMs. Times are in nanoseconds.

mod bands;
mod hopper;
mod lanes;
mod load;
mod pace;
mod rates;
mod traffic;

use std::fmt;

pub use bands::{Bands, GPC_SMS, TPC_SMS};
use load::Load;
pub use load::{concurrent_clusters, persistent_clusters};
use pace::slowest;
pub use rates::Rates;
use warpmap_sim::Target;

use super::product::Product;
use crate::gemm::{
    Operand, Problem,
    kernels::{Form, Signature},
};

/// L2 has 50 MB, but each half of the GPU keeps its own copy of what both read.
pub const L2_BYTES: usize = 25 << 20;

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
    pub fn is_one_wave(&self) -> bool {
        self.waves <= 1.0
    }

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

pub fn estimate(
    rates: &Rates,
    problem: &Problem,
    target: Target,
    signature: &Signature,
    repacked: &[Form],
    product: &Product,
) -> Estimate {
    let load = Load::new(problem, target, signature, product);
    let pace = match product {
        Product::Simt(config) => lanes::simt(rates, &load, config),
        Product::Sm80(config) => lanes::sm80(rates, &load, config),
        Product::Sm90(config) => hopper::pace(rates, &load, config),
    };
    let written = load.bytes_of(Operand::D) * rates.write * load.raggedness(rates);
    let queue = if product.takes_half_an_sm() { rates.shallow_queue } else { 1.0 };
    let inputs = load.input_bytes();
    let read = if inputs > L2_BYTES as f64 { inputs.max(pace.fetched_bytes) } else { inputs };
    let dram = (read + written) * rates.dram_byte * queue;
    let (working, bound) = slowest([pace.working, (dram, "DRAM")], rates.dram_sharpness);

    let copy = |form: &Form| rates.further_launch + 2.0 * load.bytes_of(form.operand) * rates.dram_byte;
    let sums = problem.shape.m as f64 * problem.shape.n as f64 * problem.batch as f64;
    let finish = rates.further_launch + 4.0 * signature.partials as f64 * sums * rates.partial_byte;
    Estimate {
        tiles: (load.jobs * load.cluster_size).round(),
        waves: load.jobs / load.room,
        bound,
        main: rates.launch + working + pace.ends,
        others: repacked.iter().map(copy).sum::<f64>() + if signature.partials > 1 { finish } else { 0.0 },
    }
}
