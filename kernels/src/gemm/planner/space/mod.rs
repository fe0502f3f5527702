//! The configurations of each family that are legal for a problem.

mod hopper;
mod locality;

use itertools::{Itertools, iproduct};
use warpmap_sim::Target;

use super::{Candidate, Family, Options, cost, product::Product};
use crate::gemm::{
    Order, Problem, SCALE_BLOCK, Scales,
    kernels::{Form, Signature, div_ceil, simt, sm80},
};

/// More would leave the last kernel too many loads to keep in registers.
const MAX_PARTIALS: i64 = 48;

/// What a tile of this family must be, for a user whose options nothing fits.
pub fn rules(family: Family) -> &'static str {
    match family {
        Family::Simt => {
            "M and N of 32, 64, 128 or 256 (at most 32768 together), K of 8, 16 or 32, 2 stages, no cluster, no stream-K"
        }
        Family::Sm80 => {
            "M and N of 32, 64, 128 or 256 (at most 32768 together), K of 64 or 128 bytes, 2 stages or more, no cluster, no stream-K"
        }
        Family::Sm90 => {
            "M of 64, 128, 192 or 256, N a multiple of 8 up to 256 (or the reverse), K a multiple of 32 bytes, 2 stages or more, a cluster of 1, 2, 4 or 8, not both split-K and stream-K"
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
        for form in
            [&mut signature.a, &mut signature.b].into_iter().chain(&mut signature.up).filter(|form| !is_readable(form))
        {
            repacked.push(std::mem::replace(form, form.repack()));
        }
        let products = match family {
            Family::Simt => self.simt(),
            Family::Sm80 => self.sm80(),
            Family::Sm90 => self.sm90(&signature),
        };
        let candidate = |(product, partials)| {
            let signature = Signature { partials, ..signature };
            let estimate =
                cost::estimate(&cost::Rates::FITTED, self.problem, self.target, &signature, &repacked, &product);
            Candidate { signature, repacked: repacked.clone(), product: Some(product), estimate }
        };
        products.into_iter().map(candidate).collect()
    }

    /// The kernel's columns are D's contiguous axis, unless it has a reason to differ.
    fn follows_d(&self) -> bool {
        self.signature.d.order == Order::ColumnMajor && !self.signature.grouped
    }

    /// The kernel's rows, columns and K: of the problem, and what the options fix of the tile.
    fn oriented(&self, swapped: bool) -> ([i64; 3], [Option<i64>; 3]) {
        let (shape, mut sides) = (self.problem.shape, self.sides);
        let mut extents = [shape.m, shape.n * self.signature.sums_per_element() as i64, shape.k];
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
            None if self.signature.grouped => vec![1],
            // To add up sums in two ways pays only where one cannot fill the GPU.
            None if cluster[2] > 1 && filling * cluster[2] <= MAX_PARTIALS => vec![1],
            None => vec![1, filling],
        };
        counts
            .into_iter()
            .filter(|&count| count >= 1 && count as f64 <= steps && count <= MAX_PARTIALS.max(64))
            .filter(|&count| count == 1 || !self.signature.grouped)
            .dedup()
            .collect()
    }

    /// Whether no step, and no `widest` columns of a tile, have two of B's block scales.
    fn has_whole_scale_blocks(&self, tile: [i64; 3], swapped: bool, widest: i64) -> bool {
        let along_n = if swapped { tile[0] } else { tile[1] };
        self.signature.scales != Some(Scales::Block) || widest % along_n == 0
    }

    /// A gated product's warps each need both weights.
    fn holds_both_weights(&self, warps: [i64; 2], swapped: bool) -> bool {
        self.signature.up.is_none() || warps[usize::from(!swapped)] == 1
    }

    /// For the families that have no clusters and no stream-K.
    fn with_partials(&self, products: impl Iterator<Item = Product>) -> Vec<(Product, i64)> {
        let products = products.filter(|product| {
            self.has_whole_scale_blocks(product.tile(), product.is_swapped(), SCALE_BLOCK)
                && self.options.cluster.is_none_or(|blocks| blocks == 1)
                && self.options.stream_k != Some(true)
                && self.options.stages.is_none_or(|stages| stages == product.stages())
        });
        let counts = |product: Product| {
            let counts = self.partials(product.is_swapped(), product.tile(), [1; 3], self.target.sms().into());
            counts
                .into_iter()
                .filter(|&count| count == 1 || self.signature.up.is_none())
                .map(move |count| (product.clone(), count))
        };
        products.flat_map(counts).collect()
    }

    /// The grids of 2 to 8 warps that give each warp one of these tiles.
    fn warps(tile: [i64; 3], each: &[[i64; 2]]) -> Vec<[i64; 2]> {
        let usual = tile[..2].iter().all(|side| [32, 64, 128, 256].contains(side));
        let grids = each.iter().map(|warp| [tile[0] / warp[0], tile[1] / warp[1]]);
        grids.filter(|grid| usual && (2..=8).contains(&(grid[0] * grid[1]))).collect()
    }

    /// The fewest rows that a stage gets from one matrix.
    fn shortest_load(&self, tile: [i64; 3], swapped: bool) -> i64 {
        let [rows, columns, _] = self.signature.result_tile(tile, swapped);
        rows.min(columns)
    }

    fn simt(&self) -> Vec<(Product, i64)> {
        let swapped = self.follows_d();
        let usual = [[128, 128, 8], [64, 128, 8], [64, 64, 8], [32, 64, 8]];
        let tiles = self.tiles(swapped, usual).into_iter().filter(|tile| [8, 16, 32].contains(&tile[2]));
        let configs = tiles.flat_map(|tile| {
            let grids = Self::warps(tile, &[[32, 64], [64, 64], [32, 32], [16, 32]]).into_iter();
            grids.map(move |warps| simt::Config { tile, warps, swapped, layouts: self.options.layouts(swapped) })
        });
        let loaded = |tile| self.shortest_load(tile, swapped);
        let fits = |config: &simt::Config| {
            config.shared_bytes() <= self.target.shared_bytes().into()
                && config.threads() <= 8 * loaded(config.tile)
                && self.holds_both_weights(config.warps, swapped)
                && loaded(config.tile) >= 32
                && (self.signature.scales != Some(Scales::Block) || config.sums() <= 32)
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
            let vectors = self.shortest_load(config.tile, swapped) * config.tile[2] * element.bytes() / 16;
            // The largest stages spill registers on some GPUs, and pay only in the deepest pipeline.
            let greedy = config.tile.iter().product::<i64>() * element.bytes() >= 1 << 22 && config.stages < 4;
            (!greedy || self.options.tile.is_some())
                && config.stages >= 2
                && config.shared_bytes(&self.signature) <= self.target.shared_bytes().into()
                && config.threads() <= vectors
                && self.holds_both_weights(config.warps, swapped)
                && self.shortest_load(config.tile, swapped) >= 32
                && (!self.signature.promotes || config.sums() <= 64)
        };
        self.with_partials(configs.filter(fits).map(Product::Sm80))
    }
}
