//! The shape of an `sm90` kernel, and what it takes of an SM.

use warpmap_layout::Layout;
use warpmap_sim::{
    Eviction,
    tiles::{ClusterSum, Raster, Ring, Role, Route},
};

use crate::gemm::{
    Addend, Order, SCALE_BLOCK, Scales,
    kernels::{Grid, Release, Signature, Tiling, factors},
};

/// Of one `wgmma`.
const ROWS: i64 = 64;

/// How a kernel uses L2, and how it overlaps with its neighbours in the stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Locality {
    pub raster: Raster,
    /// As [`Tiling::inwards`].
    pub inwards: [bool; 2],
    /// Of A and B.
    pub operands: Eviction,
    pub result: Eviction,
    /// Whether the first steps of K are prefetched.
    pub warms: bool,
    pub release: Release,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub tile: [i64; 3],
    /// The warpgroups that multiply. One more loads.
    pub consumers: i64,
    /// Whether they take whole tiles by turns, so that one's epilogue hides behind another's products. Otherwise they
    /// share each tile's rows.
    pub ping_pong: bool,
    pub stages: i64,
    /// Blocks along the rows and the columns, which share their loads by multicast, and along K, which add up their sums
    /// through shared memory.
    pub cluster: [i64; 3],
    /// The clusters that share each tile's K, and add up their sums through the workspace.
    pub splits: i64,
    /// Whether all the clusters share the steps of the tiles that do not fill a wave.
    pub stream_k: bool,
    pub swapped: bool,
    /// With room for 2, the next launch gets ready on an SM while this one runs.
    pub blocks_per_sm: i64,
    /// Each consumer warp's buffers on the way to D.
    pub buffers: i64,
    pub locality: Locality,
    /// Of a stage of each side, as its own axis by K.
    pub layouts: [Option<Layout>; 2],
}

impl Config {
    /// A run of stream-K is at least this fraction of a tile, which bounds the pieces that are added up.
    pub const RUNS_PER_TILE: i64 = 4;

    pub fn threads(&self) -> i64 {
        (self.consumers + 1) * 128
    }

    pub fn multicasts(&self) -> bool {
        self.cluster[0] * self.cluster[1] > 1
    }

    /// The consumers that work on one tile.
    pub fn team(&self) -> i64 {
        if self.ping_pong { 1 } else { self.consumers }
    }

    /// Whether a consumer starts a step before its last one ends. Those of a tile of over 128 rows keep the tensor cores
    /// busy without, and free stages sooner.
    pub fn reads_ahead(&self) -> bool {
        self.tile[0] <= 2 * ROWS
    }

    /// The sums in each thread.
    pub fn sums(&self) -> i64 {
        self.tile[0] * self.tile[1] / (self.team() * 128)
    }

    pub fn tiling(&self, signature: &Signature) -> Tiling {
        let tiling = Tiling::of_product(signature, self.swapped, self.tile);
        let grid = match tiling.grid {
            Grid::Full if self.stream_k => Grid::Streamed { runs_per_tile: Self::RUNS_PER_TILE },
            Grid::Full if self.cluster[2] == 1 => Grid::Persistent,
            other => other,
        };
        let Locality { raster, inwards, .. } = self.locality;
        Tiling { cluster: self.cluster, raster, splits: tiling.splits * self.splits, grid, inwards, ..tiling }
    }

    /// The last steps of a tile, which the other consumers take only after the first has taken them all. Then
    /// one's epilogue runs beside another's products. Consumers that promote need each other's products in every step.
    pub fn lag(&self, signature: &Signature) -> i64 {
        if self.team() > 1 && self.cluster[2] == 1 && !signature.promotes { (self.stages - 1).min(3) } else { 0 }
    }

    /// The part of the tile whose sums are promoted at once, if they are.
    pub fn promoted_tile(&self, signature: &Signature) -> Option<[i64; 2]> {
        let widest = if signature.scales == Some(Scales::Block) && !self.swapped { SCALE_BLOCK } else { 192 };
        let columns = if self.tile[1] > widest { self.tile[1] / 2 } else { self.tile[1] };
        signature.promotes.then_some([ROWS * self.team(), columns])
    }

    pub fn loads_vectors_early(&self, signature: &Signature) -> bool {
        !signature.promotes || self.sums() <= 64
    }

    /// Whether D's lines run down the kernel's rows.
    pub fn is_transposed(&self, signature: &Signature) -> bool {
        (signature.destination().order == Order::ColumnMajor) != self.swapped
    }

    pub fn route(&self, signature: &Signature) -> Route {
        let d = signature.destination();
        // Lanes finish a lone warpgroup's small tile before TMA has started, but cannot hint L2.
        let is_small = self.consumers == 1 && self.sums() <= 64 && self.locality.result == Eviction::Normal;
        let has_tma = signature.c != Addend::InPlace && (signature.grouped || !is_small);
        // A few scattered elements leave sooner than they could be staged.
        let is_few = self.is_transposed(signature) && self.tile[1] / self.cluster[2] <= 16;
        if is_few || self.splits > 1 { Route::Direct } else { Route::choose(d.element, d.vector, has_tma) }
    }

    pub fn stage_bytes(&self, signature: &Signature) -> i64 {
        (self.tile[0] + self.tile[1]) * self.tile[2] * signature.a.element.bytes()
    }

    pub fn shared_bytes(&self, signature: &Signature) -> i64 {
        let warps = 4 * self.consumers;
        let ring = Ring::<2>::shared_bytes(self.stages, self.stage_bytes(signature));
        let exchange = ClusterSum::shared_bytes([self.tile[0], self.tile[1]], 2 * warps, self.cluster[2]);
        let has_factors = signature.scales == Some(Scales::Block);
        let factors = if has_factors { factors::shared_bytes(self.tile, self.swapped) } else { 0 };
        ring + exchange + factors + self.route(signature).shared_bytes(warps, self.buffers)
    }

    /// What a consumer needs in order not to spill.
    pub fn needed_registers(&self, signature: &Signature) -> i64 {
        let reads = signature.outputs().count() > 1 || signature.c != Addend::None;
        // Lanes that store keep their addresses and masks in registers, the more so the narrower their vectors.
        let d = signature.destination();
        let stores = match self.route(signature) {
            Route::Tma => 32,
            Route::Lanes if d.vector == d.widest() => 48,
            Route::Direct if d.element.bytes() == 4 && d.vector > 1 => 48,
            _ => 72,
        };
        let epilogue = stores.min(32 + self.sums()) + if reads { 48 } else { 0 };
        let promotion = self.promoted_tile(signature).map_or(0, |[_, columns]| columns / 2 + 32);
        self.sums() + epilogue.max(promotion)
    }

    /// The loader gives up registers only if the consumers need them.
    pub fn roles(&self, signature: &Signature) -> [Role; 2] {
        let roles = |loader: Role| [loader, Role::warpgroups(self.consumers)];
        let spare = |roles| Role::budgets(roles, self.blocks_per_sm)[1] - self.needed_registers(signature);
        let [even, usual, least] =
            [Role::loader(), Role::loader().registers(40), Role::loader().registers(24)].map(roles);
        if spare(even) >= 16 {
            even
        } else if spare(usual) >= 0 {
            usual
        } else {
            least
        }
    }
}
