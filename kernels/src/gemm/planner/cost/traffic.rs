//! What one step of an `sm90` kernel asks of TMA, L2 and DRAM, given which blocks read the same tiles.

use super::{
    bands::{Bands, GPC_SMS, TPC_SMS},
    load::{Load, SECTOR_BYTES},
    rates::Rates,
};
use crate::gemm::kernels::{LINE_BYTES, sm90::Config, twos};

/// A GPC goes on merging the requests of this many blocks for one line.
const SURE_SHARERS: f64 = 4.0;

/// Of one block, for both operands.
pub struct Traffic {
    /// The time that its TMA unit takes.
    pub tma: f64,
    /// Its share of the bytes that L2 looks up, with the zeros for rows outside a matrix.
    pub served: f64,
    /// The same if its GPC stops merging, or 0 if that has too few sharers to stop.
    pub scattered: f64,
    /// Its share of the bytes that travel from L2 to its GPC.
    pub carried: f64,
    /// Its share of those that go on to its TPC.
    pub arriving: f64,
    /// Its share of the bytes that its wave reads.
    pub fetched: f64,
    /// The zeros that it gets for rows outside a matrix, on average.
    pub filled: f64,
    /// Whether, in a lone wave, the many neighbours that read one tile may lie in two GPCs.
    pub straddles_gpcs: bool,
}

impl Traffic {
    pub fn new(rates: &Rates, load: &Load<'_>, config: &Config) -> Self {
        let sides = [0, 1].map(|axis| Side::new(rates, load, config, axis));
        let total = |of: fn(&Side<'_>) -> f64| sides.iter().map(of).sum::<f64>();
        let breadth = bands(load, config).breadth();
        let unmerged = sides.each_ref().map(|side| side.unmerged(side.in_gpc));
        let is_broad = breadth > SURE_SHARERS && unmerged.iter().all(|&share| share < 1.0);
        let is_crowded = is_broad || unmerged.iter().any(|&share| share < SURE_SHARERS.recip());
        let arriving = total(|side| side.requested_bytes() * side.unmerged(side.in_tpc));
        let filled = total(|side| side.filled_bytes());
        Self {
            tma: total(|side| side.tma()),
            served: total(|side| side.requested_bytes() * side.served_share() + side.filled_bytes()),
            scattered: if is_crowded { arriving + filled } else { 0.0 },
            carried: total(|side| side.requested_bytes() * side.carried_share()),
            arriving,
            fetched: total(|side| side.requested_bytes() * side.in_wave),
            filled,
            straddles_gpcs: is_broad && GPC_SMS % breadth != 0.0 && load.cluster_size == 1.0 && load.waves <= 1.0,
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

/// Of one group.
fn bands(load: &Load<'_>, config: &Config) -> Bands {
    Bands { grid: [load.grid[0] / load.groups, load.grid[1]], raster: config.locality.raster }
}

/// The clusters at work on this many neighbouring SMs.
fn neighbours(load: &Load<'_>, sms: f64) -> f64 {
    (sms / load.cluster_size).clamp(1.0, load.active)
}

impl<'a> Side<'a> {
    fn new(rates: &'a Rates, load: &'a Load<'a>, config: &'a Config, axis: usize) -> Self {
        let bands = bands(load, config);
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
        let drift = if config.multicasts() { rates.multicast_drift } else { rates.drift };
        let later_jobs = 1.0 - load.waves.recip();
        let hits = (1.0 - self.in_wave / self.in_gpc).max(0.0);
        let drifted = drift * later_jobs + rates.step_drift * load.steps * hits;
        let in_step = ((1.0 + rates.skew) * (1.0 + drifted)).recip();
        in_step * self.unmerged(self.in_gpc) + (1.0 - in_step) * self.unmerged(self.in_tpc)
    }
}
