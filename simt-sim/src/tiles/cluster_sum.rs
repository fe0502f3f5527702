//! Split-K within a cluster: each block gets one slice of the columns from the others, and adds them in a fixed order.

use warpmap_layout::{Element, Layout, ThreadMap};

use super::{Cluster, Fragments, RegisterTile, Team, members::WARP};
use crate::{Index, Mbarriers, Reach, Stages};

/// The sums that a lane sends at once.
const VECTOR: i64 = 4;

/// Adds up one tile of sums over the blocks that share its K. It serves once in each launch.
#[derive(Clone, Copy, Debug)]
pub struct ClusterSum<'k> {
    cluster: Cluster<'k>,
    /// Of one block's slice.
    fragments: Fragments<'k>,
    /// One for each warp and sender. A thread's sums go to the same thread of the other block.
    received: Stages<'k>,
    /// For each warp. Its only phase ends when all of that warp's sums are there.
    landed: Mbarriers<'k>,
}

impl<'k> Team<'k> {
    /// Declares the memory for a sum of 32-bit tiles with these fragments, before any team runs. The other teams start
    /// without waiting for the cluster, so they may not use its barrier.
    #[track_caller]
    pub fn cluster_sum(&self, cluster: Cluster<'k>, fragments: Fragments<'k>, element: Element) -> ClusterSum<'k> {
        let k = self.builder();
        let _site = k.call_site();
        let parts = cluster.shape[Cluster::K];
        let [rows, columns] = fragments.extent();
        let vectors = fragments.count() / parts / VECTOR;
        k.require(parts > 1 && vectors * parts * VECTOR == fragments.count() && element.bytes() == 4, || {
            format!("{parts} blocks along K cannot share {columns} columns of {element} in vectors of 16 bytes")
        });
        let layout = Layout::row_major([vectors.max(1), WARP * VECTOR]).expect("its extents are small");
        let received = k.stages("received", element, &layout, self.members.warps * (parts - 1));
        let landed = self.mbarriers("landed", self.members.warps, 1);
        self.reach_cluster();
        ClusterSum { cluster, fragments: fragments.window([rows, columns / parts], [0, 0]), received, landed }
    }
}

impl<'k> ClusterSum<'k> {
    /// What it takes of shared memory, for a tile of this extent that this many warps and blocks share.
    pub const fn shared_bytes([rows, columns]: [i64; 2], warps: i64, parts: i64) -> i64 {
        if parts > 1 { 4 * rows * columns / parts * (parts - 1) + 8 * warps } else { 0 }
    }

    /// Those of a block's slice.
    pub fn fragments(&self) -> Fragments<'k> {
        self.fragments
    }

    /// The first column of this block's slice.
    pub fn first_column(&self) -> Index<'k> {
        self.cluster.place[Cluster::K] * self.fragments.extent()[1]
    }

    /// Takes the sums over this block's part of K, and gives this block's slice of them over all of K.
    #[track_caller]
    pub fn total(&self, sums: RegisterTile<'k>) -> RegisterTile<'k> {
        let k = sums.builder();
        let _site = k.call_site();
        let members = sums.fragments.members;
        let parts = self.cluster.shape[Cluster::K];
        let own = self.cluster.place[Cluster::K];
        let map = ThreadMap::stripmined([WARP * VECTOR, 1]).elements_per_access(VECTOR).build();
        let map = map.expect("a warp covers its vectors");
        let from_sender = |sender: Index<'k>| self.received.at(members.warp * (parts - 1) + sender);
        let extent = self.fragments.extent();
        let slice = |part: i64| sums.window(extent, [0, part * extent[1]]);
        let total = self.fragments.declare("total", sums.registers.element());
        let landed = self.landed.at(members.warp);
        for part in 0..parts {
            let send = || {
                // Senders are in the order of their ranks after the receiver's.
                let sender = (own + (parts - 1 - part)) % parts;
                let receiver = self.cluster.rank_at(Cluster::K, k.index(part));
                k.store_async(&map, slice(part).registers, from_sender(sender).in_block(receiver), landed);
            };
            k.branch(own.equals(part), || total.registers.set(slice(part).registers), send);
        }
        let bytes = (parts - 1) * WARP * total.registers.count() * total.registers.element().bytes();
        members.elect(|| landed.arrive_expecting(bytes));
        landed.reaching(Reach::Cluster).wait(0);
        let others = (0..parts - 1).map(|sender| k.load(&map, from_sender(k.index(sender))));
        RegisterTile { registers: others.fold(total.registers, |sum, part| sum + part), ..total }
    }
}
