//! What one step of an `sm90` kernel asks of TMA, L2 and DRAM, given which blocks read the same tiles.

use super::{
    bands::{Bands, GPC_SMS, TPC_SMS},
    load::{Load, SECTOR_BYTES},
    rates::Rates,
};
use crate::gemm::kernels::{LINE_BYTES, sm90::Config, twos};

/// Of one block, for both operands.
pub struct Traffic {
    /// The time that its TMA unit takes.
    pub tma: f64,
    /// Its share of the bytes that L2 looks up, with the zeros for rows outside a matrix.
    pub served: f64,
    /// Its share of the bytes that travel from L2 to its GPC.
    pub carried: f64,
    /// Its share of those that go on to its TPC.
    pub arriving: f64,
    /// Its share of the bytes that its wave reads.
    pub fetched: f64,
    /// The zeros that it gets for rows outside a matrix, on average.
    pub filled: f64,
}

impl Traffic {
    pub fn new(rates: &Rates, load: &Load<'_>, config: &Config) -> Self {
        let sides = [0, 1].map(|axis| Side::new(rates, load, config, axis));
        let total = |of: fn(&Side<'_>) -> f64| sides.iter().map(of).sum();
        Self {
            tma: total(|side| side.tma()),
            served: total(|side| side.requested_bytes() * side.served_share() + side.filled_bytes()),
            carried: total(|side| side.requested_bytes() * side.carried_share()),
            arriving: total(|side| side.requested_bytes() * side.unmerged(side.in_tpc)),
            fetched: total(|side| side.requested_bytes() * side.in_wave),
            filled: total(|side| side.filled_bytes()),
        }
    }
}

/// The operand along the kernel's rows, or along its columns.
struct Side<'a> {
    rates: &'a Rates,
    load: &'a Load<'a>,
    config: &'a Config,
    axis: usize,
    /// The distinct tiles of it that the clusters of a TPC, a GPC and a wave read, for each of those clusters.
    in_tpc: f64,
    in_gpc: f64,
    in_wave: f64,
}

/// The clusters at work on this many neighbouring SMs.
fn neighbours(load: &Load<'_>, sms: f64) -> f64 {
    (sms / load.cluster_size).clamp(1.0, load.active)
}

impl<'a> Side<'a> {
    fn new(rates: &'a Rates, load: &'a Load<'a>, config: &'a Config, axis: usize) -> Self {
        let bands = Bands { grid: [load.grid[0] / load.groups, load.grid[1]], raster: config.locality.raster };
        let runs = [neighbours(load, TPC_SMS), neighbours(load, GPC_SMS), load.active];
        let [in_tpc, in_gpc, in_wave] = runs.map(|run| bands.mean_cover(run, axis));
        Self { rates, load, config, axis, in_tpc, in_gpc, in_wave }
    }

    /// The blocks that share its loads.
    fn sharers(&self) -> f64 {
        self.config.cluster[1 - self.axis] as f64
    }

    fn is_multicast(&self) -> bool {
        self.sharers() > 1.0
    }

    fn requested_bytes(&self) -> f64 {
        self.load.loaded(self.axis) * self.load.depth_bytes / self.sharers()
    }

    fn tma(&self) -> f64 {
        let Self { rates, load, config, axis, .. } = *self;
        let narrowness = if load.sides[axis].is_k_major() { 1.0 } else { 64.0 / twos(config.tile[axis], 64) as f64 };
        let lines = load.tile[axis] / self.sharers() * load.depth_bytes / LINE_BYTES as f64;
        lines * narrowness * rates.line
    }

    fn filled_bytes(&self) -> f64 {
        let Self { load, axis, .. } = *self;
        load.overhang(axis) / load.counts[axis] * load.depth_bytes
    }

    /// The share of its requests that is left when neighbours that read so few `distinct` tiles merge theirs.
    fn unmerged(&self, distinct: f64) -> f64 {
        let config = self.config;
        // More parts of K leave a GPC too few neighbours.
        let merges = !config.stream_k && !self.is_multicast() && config.cluster[2] as f64 <= TPC_SMS;
        if merges { distinct } else { 1.0 }
    }

    fn served_share(&self) -> f64 {
        let rates = self.rates;
        let aligned = self.carried_share();
        let straddling = rates.unmerged_straddling + (1.0 - rates.unmerged_straddling) * aligned;
        match self.load.line_alignment(self.axis) {
            LINE_BYTES => aligned,
            SECTOR_BYTES.. => straddling,
            _ => straddling * rates.misaligned_line,
        }
    }

    /// Requests merge only while both are pending. A TPC's two SMs keep step, but those of a GPC drift apart.
    fn carried_share(&self) -> f64 {
        let Self { rates, load, config, .. } = *self;
        let drift = if config.cluster[0] * config.cluster[1] > 1 { rates.multicast_drift } else { rates.drift };
        let later_jobs = 1.0 - load.waves.recip();
        let in_step = ((1.0 + rates.skew) * (1.0 + drift * later_jobs)).recip();
        in_step * self.unmerged(self.in_gpc) + (1.0 - in_step) * self.unmerged(self.in_tpc)
    }
}
