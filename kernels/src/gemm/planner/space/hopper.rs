//! The configurations of the `sm90` family.

use itertools::iproduct;
use warpmap_sim::tiles::{Role, Route};

use super::{
    Space,
    locality::{self, Merging},
};
use crate::gemm::{
    SCALE_BLOCK, Scales,
    kernels::{
        PROMOTION_DEPTH, Release, Signature, div_ceil,
        sm90::{Config, Locality},
        twos,
    },
    planner::{cost::concurrent_clusters, product::Product},
};

/// More stages than this hide no more latency.
const DEEPEST: i64 = 12;

/// Each block of an SM costs this much shared memory besides its own.
const RESERVED_BYTES: i64 = 1024;
/// What a block leaves of its SM to a second kernel. With 3 KiB to spare, a plan took 0.5 µs longer than with 11 or more.
const SPARE_BYTES: i64 = 8 << 10;

/// The K from which the stores weigh little enough for a large product to be swapped.
const SWAPPED_DEPTH_BYTES: i64 = 1536;

/// The steps of a tile that stream-K is worth a look for. With more, the steps of a wave might not fit an index.
const STREAMED_STEPS: [i64; 2] = [16, 1 << 20];

// Where the model sees a tie, the earlier of each list measured a little faster.
const CLUSTERS: [[i64; 3]; 9] =
    [[1, 1, 1], [1, 2, 1], [2, 1, 1], [2, 2, 1], [1, 1, 2], [1, 1, 4], [1, 1, 8], [1, 2, 2], [2, 1, 2]];
/// The consumers, and whether they take turns.
const TEAMS: [(i64, bool); 4] = [(2, true), (1, false), (2, false), (3, false)];

impl Space<'_> {
    pub(super) fn sm90(&self, signature: &Signature) -> Vec<(Product, i64)> {
        let allowed = |cluster: &[i64; 3]| self.options.cluster.is_none_or(|blocks| blocks == cluster.iter().product());
        let mut products = vec![];
        for swapped in [self.follows_d(), !self.follows_d()] {
            let extents = self.oriented(swapped).0;
            // Swapping gives D's rows to the side that goes in steps of 8, but they must be transposed on the way out.
            let is_shallow = extents[2] * self.problem.input().bytes() < SWAPPED_DEPTH_BYTES;
            let is_pointless =
                swapped != self.follows_d() && extents[1] > 256 && is_shallow && self.sides[..2] == [None; 2];
            if is_pointless || swapped && signature.grouped {
                continue;
            }
            let clusters = CLUSTERS.into_iter().filter(allowed);
            for (tile, team, cluster, blocks_per_sm) in iproduct!(self.hopper_tiles(swapped), TEAMS, clusters, [1, 2]) {
                let config = Config {
                    tile,
                    consumers: team.0,
                    ping_pong: team.1,
                    stages: 0,
                    cluster,
                    splits: 1,
                    stream_k: false,
                    swapped,
                    blocks_per_sm,
                    buffers: 2,
                    locality: locality::PLAIN,
                    layouts: [None, None],
                };
                if self.is_shaped(signature, &config) && self.is_promising(&config) {
                    for (config, partials) in self.sharings(Config { locality: self.locality(&config), ..config }) {
                        let signature = Signature { partials, ..*signature };
                        let staged = self.stagings(&signature, config).filter(|it| has_registers(&signature, it));
                        products.extend(staged.map(|config| (Product::Sm90(config), partials)));
                    }
                }
            }
        }
        products
    }

    /// The ways in which clusters may share a tile's K, each with the partial sums that it leaves to a second kernel.
    fn sharings(&self, config: Config) -> Vec<(Config, i64)> {
        let room = self.room(&config);
        let mut all = vec![];
        for splits in self.partials(config.swapped, config.tile, config.cluster, room) {
            if self.options.stream_k != Some(true) {
                all.push((Config { splits, ..config.clone() }, 1));
                // If the blocks that add up the partial sums come late they lie unevenly, and so do the next launch's.
                // Warming the start of every part would hold up the first loads.
                let locality = Locality { release: Release::AtStart, warms: false, ..config.locality };
                let has_partials = splits > 1 && self.signature.up.is_none();
                all.extend(has_partials.then(|| (Config { locality, ..config.clone() }, splits)));
            }
            if splits == 1 && self.may_stream(&config) {
                all.push((Config { stream_k: true, ..config.clone() }, 1));
            }
        }
        all
    }

    /// Whether each block of a cluster and each consumer of a block gets work, or else the options ask for it.
    fn is_promising(&self, config: &Config) -> bool {
        let extents = self.oriented(config.swapped).0;
        let has_peers = (0..2).all(|axis| config.cluster[axis] <= div_ceil(extents[axis], config.tile[axis]))
            && !(self.signature.grouped && config.cluster[0] > 1);
        let has_turns = !config.ping_pong || self.signature.grouped || self.jobs(config) > self.room(config);
        // The ring of half an SM is too shallow for a block that goes from group to group.
        let has_depth = config.blocks_per_sm == 1 || !self.signature.grouped;
        let is_preferred =
            has_turns && has_depth && self.may_share_loads_and_k(config) && !self.multicasts_the_wrong_side(config);
        (has_peers || self.options.cluster.is_some()) && (is_preferred || self.options.tile.is_some())
    }

    /// A cluster that does both pays only in one wave that fills much of the GPU. It leaves a GPC few neighbours to merge
    /// requests with, which short tiles count on.
    fn may_share_loads_and_k(&self, config: &Config) -> bool {
        let [down, across, deep] = config.cluster;
        let room = self.room(config);
        deep == 1 || down * across == 1 || config.tile[0] >= 128 && (room / 2..=room).contains(&self.jobs(config))
    }

    /// Whether a pair multicasts its smaller operand, though the larger would cost no wave. The larger is then shared only
    /// as long as neighbours keep step.
    fn multicasts_the_wrong_side(&self, config: &Config) -> bool {
        let [rows, columns, _] = config.tile;
        let cluster = match config.cluster {
            [2, 1, 1] if 5 * rows > 6 * columns => [1, 2, 1],
            [1, 2, 1] if 5 * columns > 6 * rows && !self.signature.grouped => [2, 1, 1],
            _ => return false,
        };
        let waves = |config: &Config| div_ceil(self.jobs(config), self.room(config));
        waves(config) > 1 && waves(&Config { cluster, ..config.clone() }) <= waves(config)
    }

    /// The tiles of whole clusters.
    fn jobs(&self, config: &Config) -> i64 {
        let extents = self.oriented(config.swapped).0;
        let [down, across] = [0, 1].map(|axis| div_ceil(extents[axis], config.tile[axis] * config.cluster[axis]));
        (down * across).saturating_mul(self.problem.batch)
    }

    fn room(&self, config: &Config) -> i64 {
        concurrent_clusters(self.target, config.cluster)
    }

    fn may_stream(&self, config: &Config) -> bool {
        let [least, most] = STREAMED_STEPS;
        let steps = div_ceil(self.problem.shape.k, config.tile[2]);
        let possible = config.cluster[2] == 1 && !config.ping_pong && steps <= most && !self.signature.grouped;
        let has_tail = self.jobs(config) % self.room(config) != 0;
        let promising = has_tail && self.options.split_k.is_none() && config.blocks_per_sm == 1 && steps >= least;
        possible && self.options.stream_k.unwrap_or(promising)
    }

    fn hopper_tiles(&self, swapped: bool) -> Vec<[i64; 3]> {
        let extents = self.oriented(swapped).0;
        let size = self.problem.input().bytes();
        let rows = [64, 128, 192, 256].into_iter().filter(|rows| rows - 64 < extents[0].max(65));
        // Taller tiles would be mostly padding at the groups' ends, and shorter ones would each read a group's B again.
        let suits_groups = |&rows: &i64| match self.problem.groups() {
            Some(groups) => rows == 128 || rows == 64 && extents[0] <= 64 * groups,
            None => true,
        };
        let rows = rows.filter(suits_groups);
        let columns = (8..=256).step_by(8).filter(|columns| columns - 32 < extents[1]);
        // A small tile's steps are too short to hide their barriers, unless it takes two lines of K at a time.
        let tiles = iproduct!(rows, columns, [128, 256])
            .filter(|&(rows, columns, bytes)| bytes == 128 || rows + columns <= 192 && extents[2] * size >= 1024);
        self.tiles(swapped, tiles.map(|(rows, columns, bytes)| [rows, columns, bytes / size]))
    }

    /// Gives a kernel as many stages as it has room and use for, unless the options say. One with a single tile for each
    /// block may also trade its second buffers for a stage.
    fn stagings(&self, signature: &Signature, config: Config) -> impl Iterator<Item = Config> + use<> {
        let block = self.usable_bytes(signature, config.blocks_per_sm);
        let bytes = |stages, buffers| Config { stages, buffers, ..config.clone() }.shared_bytes(signature);
        let stage_bytes = bytes(1, 1) - bytes(0, 1);
        let [roomy, lean] = [2, 1].map(|buffers| ((block - bytes(0, buffers)) / stage_bytes).min(60));
        let Merging { likely, surely } =
            self.merging_stages(&config).unwrap_or(Merging { likely: DEEPEST, surely: DEEPEST });
        let fitting = if roomy < 4 { lean } else { roomy };
        let usual = self.options.stages.unwrap_or(fitting.min(likely).min(DEEPEST));
        let is_one_wave = self.jobs(&config) * config.splits * signature.partials <= self.room(&config);
        let traded = if is_one_wave && self.options.stages.is_none() { lean.min(surely).min(DEEPEST) } else { usual };
        let least = if self.options.stages.is_some() || self.options.tile.is_some() { 2 } else { 3 };
        let layouts = self.options.layouts(config.swapped);
        let counts = usual..=traded.max(usual);
        counts.filter(move |stages| (least..=lean).contains(stages)).map(move |stages| Config {
            stages,
            buffers: if stages > roomy { 1 } else { 2 },
            layouts: layouts.clone(),
            ..config.clone()
        })
    }

    /// The shared memory that a block may take.
    fn usable_bytes(&self, signature: &Signature, blocks_per_sm: i64) -> i64 {
        let share = (i64::from(self.target.shared_bytes()) + RESERVED_BYTES) / blocks_per_sm - RESERVED_BYTES;
        let leaves_room = signature.partials > 1 && blocks_per_sm == 1 && self.options.stages.is_none();
        if leaves_room { share - SPARE_BYTES } else { share }
    }

    /// Whether the instructions allow it.
    fn is_shaped(&self, signature: &Signature, config: &Config) -> bool {
        let [rows, columns, depth] = config.tile;
        let result = signature.result_tile(config.tile, config.swapped);
        let element = signature.a.element;
        let unit = if element.is_integer() && columns > 32 { 16 } else { 8 };
        let band = 64 * config.team();
        let multiplies = rows % band == 0
            && rows <= 2 * band
            && columns % unit == 0
            && columns <= 256
            && depth * element.bytes() % 32 == 0;
        // What one block loads of one matrix starts where the swizzle's pattern does.
        let sharers = [config.cluster[1], config.cluster[0]];
        let loads = (0..).zip(signature.sides(config.swapped)).all(|(side, form)| match form.is_k_major() {
            true => result[side] % (8 * sharers[side]) == 0,
            false => depth % (8 * sharers[side]) == 0 && result[side] % twos(config.tile[side], 64) == 0,
        });
        let is_split = config.cluster[2] > 1;
        let finishes = result[0] % band == 0
            && result[1] % (8 * config.cluster[2]) == 0
            && !(is_split && (config.ping_pong || signature.grouped));
        let promotes = config.promoted_tile(signature).is_none_or(|[_, width]| {
            let is_in_one_block = signature.scales != Some(Scales::Block)
                || depth % SCALE_BLOCK == 0 && (!config.swapped || SCALE_BLOCK % band == 0);
            width % 8 == 0
                && !config.ping_pong
                && (depth % PROMOTION_DEPTH == 0 || PROMOTION_DEPTH % depth == 0)
                && is_in_one_block
        });
        multiplies && loads && finishes && promotes && self.has_whole_scale_blocks(config.tile, config.swapped, 256)
    }
}

fn has_registers(signature: &Signature, config: &Config) -> bool {
    let [_, consumer] = Role::budgets(config.roles(signature), config.blocks_per_sm);
    let [at_launch] = Role::budgets([Role::warps(config.threads() / 32)], config.blocks_per_sm);
    // The assembler fits each single instruction into the registers at launch.
    let fits_a_product = config.tile[1] / 2 + 26 <= at_launch;
    // It keeps the addresses of a transposed store by lanes from a warpgroup's first 64 rows for its second.
    let keeps_addresses = config.route(signature) == Route::Lanes
        && config.is_transposed(signature)
        && config.tile[0] > 64 * config.team();
    let addresses = if keeps_addresses { config.sums().min(64) + 64 / signature.d.vector } else { 0 };
    fits_a_product && config.needed_registers(signature).max(config.sums() + addresses) <= consumer
}
