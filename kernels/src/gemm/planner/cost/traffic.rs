//! What one step of an `sm90` kernel asks of TMA, L2 and DRAM, given which blocks read the same tiles.

use warpmap_sim::tiles::Raster;

use super::{
    load::{Load, SECTOR_BYTES},
    rates::Rates,
};
use crate::gemm::kernels::{LINE_BYTES, sm90::Config, twos};

/// Consecutive blocks share a TPC, and then a GPC.
const TPC_SMS: f64 = 2.0;
const GPC_SMS: f64 = 16.0;

/// Of one block, for both operands.
pub struct Traffic {
    /// The time that its TMA unit takes.
    pub tma: f64,
    /// Its share of the bytes that L2 looks up.
    pub served: f64,
    /// Its share of the bytes that travel from L2.
    pub carried: f64,
    /// Its share of the bytes that its wave reads.
    pub fetched: f64,
}

impl Traffic {
    pub fn new(rates: &Rates, load: &Load<'_>, config: &Config) -> Self {
        let sides = [0, 1].map(|axis| Side { rates, load, config, axis });
        let total = |of: fn(&Side<'_>) -> f64| sides.iter().map(of).sum();
        Self {
            tma: total(|side| side.tma()),
            served: total(|side| side.requested_bytes() * side.served_share()),
            carried: total(|side| side.requested_bytes() * side.carried_share()),
            fetched: total(|side| side.requested_bytes() / side.readers(side.load.active)),
        }
    }
}

/// The operand along the kernel's rows, or along its columns.
struct Side<'a> {
    rates: &'a Rates,
    load: &'a Load<'a>,
    config: &'a Config,
    axis: usize,
}

impl Side<'_> {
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
        let Self { rates, load, config, axis } = *self;
        let narrowness = if load.sides[axis].is_k_major() { 1.0 } else { 64.0 / twos(config.tile[axis], 64) as f64 };
        let share = load.tile[axis] / self.sharers();
        let count = load.counts[axis];
        // Only a box that straddles the edge is slow. With few waves, its block decides.
        let straddling = ((load.tile[axis] - load.loaded(axis)) * count).round() % share;
        let outside = straddling * (1.0 + (count - 1.0) / load.waves) / count;
        let outside_line = if self.is_multicast() { rates.multicast_outside_line } else { rates.outside_line };
        let lines = narrowness * load.depth_bytes / LINE_BYTES as f64;
        ((share - outside) * rates.line + outside * outside_line) * lines
    }

    /// How many of this many consecutive clusters read the same tile of it.
    fn readers(&self, clusters: f64) -> f64 {
        let raster = self.config.locality.raster;
        let grid = [self.load.grid[0] / self.load.groups, self.load.grid[1]];
        let across = usize::from(matches!(raster, Raster::Columns(_)));
        let band = grid[across].min(raster.band() as f64);
        // They cross a band, and go on along it.
        let along_band = (clusters / band).clamp(1.0, grid[1 - across]);
        if self.axis == across { along_band } else { (clusters / along_band).min(grid[across]) }
    }

    /// The share of its requests that is left when those of this many neighbouring SMs for one line are merged.
    fn unmerged(&self, sms: f64) -> f64 {
        let Self { load, config, .. } = *self;
        let neighbours = (sms / load.cluster_size).clamp(1.0, load.active);
        // Larger clusters leave a GPC too few neighbours.
        let merges = !config.stream_k && !self.is_multicast() && load.cluster_size <= TPC_SMS;
        if merges { self.readers(neighbours).recip() } else { 1.0 }
    }

    fn served_share(&self) -> f64 {
        let rates = self.rates;
        let aligned = self.unmerged(GPC_SMS);
        let straddling = rates.unmerged_straddling + (1.0 - rates.unmerged_straddling) * aligned;
        match self.load.line_alignment(self.axis) {
            LINE_BYTES => aligned,
            SECTOR_BYTES.. => straddling * rates.straddling_line,
            _ => straddling * rates.misaligned_line,
        }
    }

    /// The way from L2 is a GPC's own at first, and then a TPC's.
    fn carried_share(&self) -> f64 {
        let last_leg = self.rates.last_leg;
        last_leg * self.unmerged(TPC_SMS) + (1.0 - last_leg) * self.unmerged(GPC_SMS)
    }
}
