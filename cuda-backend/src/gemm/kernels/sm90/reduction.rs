//! Split-K within a cluster. Each block gets one slice of the columns from all, and adds them in the order of their ranks.

use itertools::{Itertools, iproduct};
use warpmap_layout::{Layout, ThreadMap};
use warpmap_sim::{BuildError, Builder, Registers, Stages};

use super::{Config, config::WARPGROUP};
use crate::gemm::kernels::{Signature, schedule::Schedule};

pub fn shared_bytes(config: &Config) -> i64 {
    if config.cluster[2] > 1 { 4 * config.tile[0] * config.tile[1] } else { 0 }
}

pub struct Inbox<'k> {
    k: &'k Builder,
    parts: i64,
    /// One for each band and sender. A thread's sums go to the same thread of the other block.
    slots: Stages<'k>,
    map: ThreadMap,
}

impl<'k> Inbox<'k> {
    pub fn new(k: &'k Builder, signature: &Signature, config: &Config) -> Result<Option<Self>, BuildError> {
        let (parts, threads) = (config.cluster[2], config.consumers * WARPGROUP);
        if parts == 1 {
            return Ok(None);
        }
        let vectors = config.tile[1] / parts / 8;
        let map = ThreadMap::stripmined([4 * threads, vectors]).threads(threads).elements_per_access(4).build()?;
        let slots =
            k.stages("inbox", signature.sum(), &Layout::row_major([vectors, 4 * threads])?, parts * config.bands());
        Ok(Some(Self { k, parts, slots, map }))
    }

    /// Takes each band's sums over this block's part of K, and gives this block's slice of them over all of K.
    pub fn exchange(&self, schedule: &Schedule<'k>, sums: &[Registers<'k>]) -> Vec<Registers<'k>> {
        let (k, [row, column, sender]) = (self.k, schedule.rank);
        for ((band, sums), part) in iproduct!((0..).zip(sums), 0..self.parts) {
            let slot =
                self.slots.at(sender + band * self.parts).in_block(schedule.rank_of([row, column, k.index(part)]));
            k.store(&self.map, sums.chunk(self.map.values(), part), slot);
        }
        k.sync_cluster();
        let total = |band: i64| {
            (0..self.parts).map(|part| k.load(&self.map, self.slots.at(band * self.parts + part))).reduce(|a, b| a + b)
        };
        (0..sums.len() as i64).filter_map(total).collect_vec()
    }
}
