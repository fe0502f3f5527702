//! A ring of stages between a team that fills them and a team that reads them.

use std::array;

use itertools::Itertools;
use warpmap_layout::Axis;

use super::{Cluster, SharedTile, Team, cursor::Cursor, duty::Duty, members::Members};
use crate::{Builder, Index, IntoIndex, Mbarrier, Mbarriers, Stages, Variable, View};

/// A ring whose teams are still to be named.
#[derive(Debug)]
#[must_use]
pub struct RingBuilder<'k, const N: usize> {
    name: String,
    stages: i64,
    tiles: [SharedTile<'k>; N],
}

/// Stages of `N` shared tiles, which one team fills in order while another reads them.
#[derive(Clone, Copy, Debug)]
pub struct Ring<'k, const N: usize> {
    tiles: [Stages<'k>; N],
    multicasts: [Option<(Cluster<'k>, Axis)>; N],
    producer: Members<'k>,
    /// A phase ends when a stage has its contents.
    full: Mbarriers<'k>,
    /// A phase ends when each warp that this block's loads reach has read the stage.
    empty: Mbarriers<'k>,
    filling: Cursor<'k>,
    reading: Cursor<'k>,
    /// Whether the stage that was read last is still to be released.
    held: Variable<'k>,
}

/// One tile of the stage that is being filled.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'k> {
    k: &'k Builder,
    view: View<'k>,
    full: Mbarrier<'k>,
    multicast: Option<(Cluster<'k>, Axis)>,
}

impl Builder {
    /// Starts to declare a ring of `stages` stages, each of which has all of `tiles`.
    pub fn ring<'k, const N: usize>(&self, name: &str, stages: i64, tiles: [SharedTile<'k>; N]) -> RingBuilder<'k, N> {
        RingBuilder { name: name.to_owned(), stages, tiles }
    }
}

impl<'k, const N: usize> RingBuilder<'k, N> {
    /// Declares it, before any team runs.
    #[track_caller]
    pub fn between(self, producer: &Team<'k>, consumer: &Team<'k>) -> Ring<'k, N> {
        let k = producer.builder();
        let _site = k.call_site();
        let multicasts = self.tiles.each_ref().map(|tile| tile.multicast);
        let blocks = 1 + peers(&multicasts).len() as i64;
        let releases = consumer.members.warps * blocks;
        let ring = Ring {
            tiles: self.tiles.map(|tile| tile.stages(k, self.stages)),
            multicasts,
            producer: producer.members,
            full: producer.mbarriers(&format!("{}_full", self.name), self.stages, producer.members.warps),
            empty: producer.mbarriers(&format!("{}_empty", self.name), self.stages, releases),
            filling: Cursor::new(k, self.stages.clamp(1, 1 << 20)),
            reading: Cursor::new(k, self.stages.clamp(1, 1 << 20)),
            held: k.variable("held", 2, 0),
        };
        if blocks > 1 {
            producer.reach_cluster();
            consumer.reach_cluster();
            producer.owe(Duty::AwaitReleases { empty: ring.empty, cursor: ring.filling });
        }
        ring
    }
}

/// The ranks of the other blocks that share some tile with this one.
fn peers<'k>(multicasts: &[Option<(Cluster<'k>, Axis)>]) -> Vec<Index<'k>> {
    let lines = multicasts.iter().flatten().unique_by(|(_, axis)| axis.index());
    lines.flat_map(|&(cluster, axis)| cluster.peers(axis)).collect()
}

impl<'k, const N: usize> Ring<'k, N> {
    /// What a ring takes of shared memory, for stages of this size.
    pub const fn shared_bytes(stages: i64, stage_bytes: i64) -> i64 {
        stages * (stage_bytes + 2 * 8)
    }

    fn views(&self, stage: Index<'k>) -> [View<'k>; N] {
        self.tiles.map(|tile| tile.at(stage))
    }

    fn acquire(&self) -> Index<'k> {
        let position = self.filling.advance();
        // On the first lap this passes at once.
        self.empty.at(position.stage).wait(position.phase ^ 1);
        position.stage
    }

    /// In the producer: waits until the next stage is free. One thread then runs `load`, which must load all of it.
    #[track_caller]
    pub fn fill(&self, load: impl FnOnce([Slot<'k>; N])) {
        let k = self.producer.k;
        let site = k.call_site();
        let stage = self.acquire();
        let full = self.full.at(stage);
        let views = self.views(stage);
        let bytes: i64 = views.iter().map(|view| view.extent().iter().product::<i64>() * view.element().bytes()).sum();
        let issue = || {
            full.arrive_expecting(bytes);
            let slots = array::from_fn(|tile| Slot { k, view: views[tile], full, multicast: self.multicasts[tile] });
            site.leave(|| load(slots));
        };
        // All lanes keep step, so that addresses stay in uniform registers.
        k.sync_warp();
        self.producer.elect(|| k.branch(self.producer.warp.equals(0), issue, || full.arrive()));
    }

    /// In the producer: as [`Ring::fill`], for contents that are computed. All its threads run `store`.
    #[track_caller]
    pub fn write(&self, store: impl FnOnce([View<'k>; N])) {
        let k = self.producer.k;
        let site = k.call_site();
        k.require(peers(&self.multicasts).is_empty(), || "only `fill` can multicast".into());
        let stage = self.acquire();
        site.leave(|| store(self.views(stage)));
        k.fence_proxy();
        k.sync_warp();
        self.producer.elect(|| self.full.at(stage).arrive());
    }

    fn await_full(&self) -> Index<'k> {
        let position = self.reading.advance();
        self.full.at(position.stage).wait(position.phase);
        position.stage
    }

    /// In the consumer: waits for the next stage, runs `body` on it, and releases it. `body` must wait for its products.
    #[track_caller]
    pub fn read<T>(&self, body: impl FnOnce([View<'k>; N]) -> T) -> T {
        let site = self.producer.k.call_site();
        let stage = self.await_full();
        let result = site.leave(|| body(self.views(stage)));
        self.release(stage);
        result
    }

    /// As [`Ring::read`], for a `body` that [starts](super::Wgmma::start_product) one product. That runs on while the next
    /// stage is awaited, so the tensor cores never idle. [`Ring::drain`] must follow the last.
    #[track_caller]
    pub fn read_ahead(&self, body: impl FnOnce([View<'k>; N])) {
        let k = self.producer.k;
        let site = k.call_site();
        let stage = self.await_full();
        site.leave(|| body(self.views(stage)));
        k.wait_wgmma(1);
        k.when(self.held.get().equals(1), || self.release(self.reading.before(stage)));
        self.held.set(1);
    }

    /// Waits for the product of the last [`Ring::read_ahead`], and releases its stage.
    #[track_caller]
    pub fn drain(&self) {
        let k = self.producer.k;
        let _site = k.call_site();
        k.wait_wgmma(0);
        k.when(self.held.get().equals(1), || self.release(self.reading.before(self.reading.stage())));
        self.held.set(0);
    }

    /// In the consumer: passes over stages that another warpgroup reads. A [`Baton`](super::Baton) must order the two.
    #[track_caller]
    pub fn skip(&self, stages: impl IntoIndex<'k>) {
        let k = self.producer.k;
        let _site = k.call_site();
        self.reading.skip(k.index(stages));
    }

    /// Tells each block that loads into the stage. `wgmma.wait_group` covers one warp, so each warp speaks for itself.
    fn release(&self, stage: Index<'k>) {
        let k = self.producer.k;
        if self.views(stage).into_iter().any(View::is_read_by_lanes) {
            k.fence_proxy();
            k.sync_warp();
        }
        let empty = self.empty.at(stage);
        let Some((cluster, _)) = self.multicasts.iter().flatten().next() else {
            return self.producer.elect(|| empty.arrive());
        };
        let peers = peers(&self.multicasts);
        let target =
            (1..).zip(&peers).fold(cluster.rank(), |rank, (lane, &peer)| k.lane().equals(lane).select(peer, rank));
        k.when(k.lane().less(1 + peers.len() as i64), || empty.in_block(target).arrive());
    }
}

impl<'k> Slot<'k> {
    /// The `extent` elements from `origin` on, for a tile that several loads fill.
    #[must_use]
    #[track_caller]
    pub fn window(self, extent: [i64; 2], origin: [i64; 2]) -> Self {
        Self { view: self.view.window(extent, origin), ..self }
    }

    /// Starts to load it by TMA from a view of a tensor. Elements beyond the tensor's edges arrive as zeros.
    #[track_caller]
    pub fn load(self, source: View<'k>) {
        let k = self.k;
        let _site = k.call_site();
        let Some((cluster, along)) = self.multicast else { return k.tma_load(source, self.view, self.full) };
        let blocks = cluster.shape[along.index()];
        let strided = self.view.contiguous_axis().other().index();
        let mut extent = self.view.extent();
        // A slice must start where the swizzle's pattern does.
        k.require(source.extent() == extent && extent[strided] % (8 * blocks) == 0, || {
            format!("{blocks} blocks cannot each load whole groups of 8 lines of {:?} into {extent:?}", source.extent())
        });
        extent[strided] /= blocks;
        let mut slice = [k.index(0); 2];
        slice[strided] = cluster.place[along.index()];
        k.tma_multicast(source.tile(extent, slice), self.view.tile(extent, slice), self.full, cluster.mask(along));
    }
}
