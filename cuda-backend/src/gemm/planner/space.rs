//! The configurations of each family that are legal for a problem.

use itertools::{Itertools, iproduct};
use warpmap_sim::Target;

use super::{
    Candidate, Family, Options,
    candidate::Product,
    cost::{self, concurrent_clusters},
};
use crate::gemm::{
    Order, Problem,
    kernels::{Form, Signature, div_ceil, simt, sm80, sm90},
};

/// More would leave the last kernel too many loads to keep in registers.
const MAX_PARTIALS: i64 = 48;
/// Each block of an SM costs this much shared memory besides its own.
const RESERVED_BYTES: i64 = 1024;

/// What a tile of this family must be, for a user whose options nothing fits.
pub fn rules(family: Family) -> &'static str {
    match family {
        Family::Simt => {
            "M and N of 32, 64, 128 or 256 (at most 32768 together), K of 8, 16 or 32, 2 stages, no cluster"
        }
        Family::Sm80 => {
            "M and N of 32, 64, 128 or 256 (at most 32768 together), K of 64 or 128 bytes, 2 stages or more, no cluster"
        }
        Family::Sm90 => {
            "M of 64, 128, 192 or 256, N a multiple of 8 up to 256 (or the reverse), K a multiple of 32 bytes, 2 stages or more, a cluster of 1, 2, 4 or 8"
        }
    }
}

pub struct Space<'a> {
    pub problem: &'a Problem,
    pub target: Target,
    pub options: &'a Options,
    /// The M, N and K of the tile, where the options fix them.
    pub sides: [Option<i64>; 3],
    pub signature: Signature,
}

impl Space<'_> {
    pub fn candidates(&self, family: Family) -> Vec<Candidate> {
        let mut signature = self.signature;
        let is_readable = |form: &Form| match family {
            Family::Simt => true,
            Family::Sm80 => !form.needs_transposing() && form.vector == form.widest(),
            Family::Sm90 => !form.needs_transposing() && form.aligned == form.widest(),
        };
        let mut repacked = vec![];
        for form in [&mut signature.a, &mut signature.b].into_iter().filter(|form| !is_readable(form)) {
            repacked.push(std::mem::replace(form, form.repack()));
        }
        let products = match family {
            Family::Simt => self.simt(),
            Family::Sm80 => self.sm80(),
            Family::Sm90 => self.sm90(&signature),
        };
        let candidate = |(product, partials)| {
            let signature = Signature { partials, ..signature };
            let estimate = cost::estimate(self.problem, self.target, &signature, &repacked, &product);
            Candidate { signature, repacked: repacked.clone(), product: Some(product), estimate }
        };
        products.into_iter().map(candidate).collect()
    }

    /// The kernel's columns are D's contiguous axis, unless it has a reason to differ.
    fn follows_d(&self) -> bool {
        self.signature.d.order == Order::ColumnMajor
    }

    /// The kernel's rows, columns and K: of the problem, and what the options fix of the tile.
    fn oriented(&self, swapped: bool) -> ([i64; 3], [Option<i64>; 3]) {
        let (shape, mut sides) = (self.problem.shape, self.sides);
        let mut extents = [shape.m, shape.n, shape.k];
        if swapped {
            extents.swap(0, 1);
            sides.swap(0, 1);
        }
        (extents, sides)
    }

    /// `usual` with the sides that the options fix.
    fn tiles(&self, swapped: bool, usual: impl IntoIterator<Item = [i64; 3]>) -> Vec<[i64; 3]> {
        let sides = self.oriented(swapped).1;
        usual.into_iter().map(|tile| [0, 1, 2].map(|axis| sides[axis].unwrap_or(tile[axis]))).unique().collect()
    }

    /// The counts of partial sums worth a look: none, and as many as fill the GPU once.
    fn partials(&self, swapped: bool, tile: [i64; 3], cluster: [i64; 3], room: i64) -> Vec<i64> {
        let extents = self.oriented(swapped).0;
        let [rows, columns, steps] =
            [0, 1, 2].map(|axis| div_ceil(extents[axis], tile[axis]) as f64 / cluster[axis] as f64);
        let clusters = (rows.ceil() * columns.ceil()) * self.problem.batch as f64;
        let filling = ((room as f64 / clusters) as i64).min(steps as i64 / 4).min(MAX_PARTIALS);
        let counts = match self.options.split_k {
            Some(parts) if parts % cluster[2] == 0 => vec![parts / cluster[2]],
            Some(_) => vec![],
            None => vec![1, filling],
        };
        counts
            .into_iter()
            .filter(|&count| count >= 1 && count as f64 <= steps && count <= MAX_PARTIALS.max(64))
            .dedup()
            .collect()
    }

    /// For the families that have no clusters.
    fn with_partials(&self, products: impl Iterator<Item = Product>) -> Vec<(Product, i64)> {
        let products = products.filter(|product| {
            self.options.cluster.is_none_or(|blocks| blocks == 1)
                && self.options.stages.is_none_or(|stages| stages == product.stages())
        });
        let counts = |product: Product| {
            let counts = self.partials(product.is_swapped(), product.tile(), [1; 3], self.target.sms().into());
            counts.into_iter().map(move |count| (product.clone(), count))
        };
        products.flat_map(counts).collect()
    }

    /// The grids of 2 to 8 warps that give each warp one of these tiles.
    fn warps(tile: [i64; 3], each: &[[i64; 2]]) -> Vec<[i64; 2]> {
        let usual = tile[..2].iter().all(|side| [32, 64, 128, 256].contains(side));
        let grids = each.iter().map(|warp| [tile[0] / warp[0], tile[1] / warp[1]]);
        grids.filter(|grid| usual && (2..=8).contains(&(grid[0] * grid[1]))).collect()
    }

    fn simt(&self) -> Vec<(Product, i64)> {
        let swapped = self.follows_d();
        let usual = [
            [128, 128, 8],
            [128, 128, 16],
            [128, 256, 8],
            [256, 128, 8],
            [128, 256, 16],
            [256, 128, 16],
            [64, 128, 8],
            [64, 64, 8],
            [32, 64, 8],
        ];
        let tiles = self.tiles(swapped, usual).into_iter().filter(|tile| [8, 16, 32].contains(&tile[2]));
        let configs = tiles.flat_map(|tile| {
            let grids = Self::warps(tile, &[[32, 64], [64, 64], [32, 32], [16, 32]]).into_iter();
            grids.map(move |warps| simt::Config { tile, warps, swapped, layouts: self.options.layouts(swapped) })
        });
        let fits = |config: &simt::Config| {
            config.shared_bytes() <= self.target.shared_bytes().into()
                && config.threads() <= 8 * config.tile[0].min(config.tile[1])
        };
        self.with_partials(configs.filter(fits).map(Product::Simt))
    }

    fn sm80(&self) -> Vec<(Product, i64)> {
        let (swapped, element) = (self.follows_d(), self.problem.input());
        let usual = iproduct!([[128, 256], [256, 128], [128, 128], [64, 128], [64, 64], [32, 64]], [64, 128]);
        let tiles = self.tiles(swapped, usual.map(|([rows, columns], bytes)| [rows, columns, bytes / element.bytes()]));
        let tiles = tiles.into_iter().filter(|tile| [64, 128].contains(&(tile[2] * element.bytes())));
        let depths = self.options.stages.map_or(vec![3, 4], |stages| vec![stages]);
        let configs = iproduct!(tiles, depths).flat_map(|(tile, stages)| {
            let grids = Self::warps(tile, &[[64, 64], [32, 64], [32, 32], [16, 32]]).into_iter();
            grids.map(move |warps| sm80::Config {
                tile,
                warps,
                stages,
                swapped,
                layouts: self.options.layouts(swapped),
            })
        });
        let fits = |config: &sm80::Config| {
            let vectors = config.tile[0].min(config.tile[1]) * config.tile[2] * element.bytes() / 16;
            config.stages >= 2
                && config.shared_bytes(element) <= self.target.shared_bytes().into()
                && config.threads() <= vectors
        };
        self.with_partials(configs.filter(fits).map(Product::Sm80))
    }

    fn sm90(&self, signature: &Signature) -> Vec<(Product, i64)> {
        let clusters = [
            [1, 1, 1],
            [2, 1, 1],
            [1, 2, 1],
            [2, 2, 1],
            [4, 1, 1],
            [1, 4, 1],
            [1, 1, 2],
            [1, 1, 4],
            [1, 1, 8],
            [2, 1, 2],
            [1, 2, 2],
        ];
        let clusters = clusters
            .into_iter()
            .filter(|cluster| self.options.cluster.is_none_or(|blocks| blocks == cluster.iter().product()));
        let mut products = vec![];
        for swapped in [self.follows_d(), !self.follows_d()] {
            let extents = self.oriented(swapped).0;
            // Swapping only pays where it gives the few rows to the side that may be narrow.
            if swapped != self.follows_d() && extents[1] > 128 && self.sides[..2] == [None; 2] {
                continue;
            }
            let columns = [8]
                .into_iter()
                .chain((16..=256).step_by(16))
                .filter(|&columns| columns == 8 || columns < 2 * extents[1]);
            let usual = iproduct!([64, 128, 192, 256], columns, [128, 256]).filter(|&(rows, columns, bytes)| {
                (rows == 64 || rows - 64 < extents[0])
                    && (bytes == 128 || rows + columns <= 192 && extents[2] * signature.a.element.bytes() >= 1024)
            });
            let tiles = self.tiles(
                swapped,
                usual.map(|(rows, columns, bytes)| [rows, columns, bytes / signature.a.element.bytes()]),
            );
            let teams = [(1, false), (2, false), (3, false), (2, true)];
            for (tile, (consumers, ping_pong), cluster, blocks_per_sm) in
                iproduct!(tiles, teams, clusters.clone(), [1, 2])
            {
                let config = sm90::Config {
                    tile,
                    consumers,
                    ping_pong,
                    stages: 0,
                    cluster,
                    swapped,
                    blocks_per_sm,
                    prefetch: 0,
                    layouts: [None, None],
                };
                let has_peers = (0..2).all(|axis| cluster[axis] <= div_ceil(extents[axis], tile[axis]));
                if (has_peers || self.options.cluster.is_some()) && is_legal(signature, &config) {
                    let counts = self.partials(swapped, tile, cluster, concurrent_clusters(self.target, cluster));
                    products.extend(counts.into_iter().filter_map(|partials| {
                        Some((
                            Product::Sm90(self.with_stages(&Signature { partials, ..*signature }, &config)?),
                            partials,
                        ))
                    }));
                }
            }
        }
        products
    }

    /// Gives a kernel as many stages as it has room for, unless the options say.
    fn with_stages(&self, signature: &Signature, config: &sm90::Config) -> Option<sm90::Config> {
        let block = (i64::from(self.target.shared_bytes()) + RESERVED_BYTES) / config.blocks_per_sm - RESERVED_BYTES;
        let most =
            ((block - sm90::overhead_bytes(signature, config)) / config.stage_bytes(signature.a.element)).min(64);
        let stages = self.options.stages.unwrap_or(most.min(12));
        let least = if self.options.stages.is_some() || self.options.tile.is_some() { 2 } else { 3 };
        let prefetch = stages;
        (least..=most).contains(&stages).then(|| sm90::Config {
            stages,
            prefetch,
            layouts: self.options.layouts(config.swapped),
            ..config.clone()
        })
    }
}

/// Whether the instructions and the registers allow it.
fn is_legal(signature: &Signature, config: &sm90::Config) -> bool {
    let ([rows, columns, depth], element) = (config.tile, signature.a.element);
    let unit = if element.is_integer() && columns > 32 { 16 } else { 8 };
    let shaped = rows % (64 * config.team()) == 0
        && config.bands() <= 2
        && columns % unit == 0
        && columns <= 256
        && depth * element.bytes() % 32 == 0;
    // A slice of a multicast starts where the swizzle's pattern does, and a slice of the sums is whole fragments.
    let sliced = signature.sides(config.swapped).iter().enumerate().all(|(side, form)| {
        (if form.is_k_major() { config.tile[side] } else { depth }) % (8 * config.cluster[1 - side]) == 0
    });
    let exchanged = config.cluster[2] == 1 || !config.ping_pong && columns % (8 * config.cluster[2]) == 0;
    let registers = config.moved_registers(signature).map_or(config.launch_registers(), |[_, consumer]| consumer);
    // The assembler fits each single instruction into the registers at launch.
    let encodable = columns / 2 + 26 <= config.launch_registers();
    shaped && encodable && sliced && exchanged && config.needed_registers(signature) <= registers
}
