//! Numbers the clusters so that those of one GPC are consecutive.
//!
//! L2 answers a GPC's requests for one line together, unless they are multicast. So neighbours that read the same tile
//! save traffic, and with it power. Single blocks start in this order anyway, but clusters are dealt to the GPCs by turns.
//!
//! The order of dealing was measured on an idle H100 SXM. Under any other, the numbers are still a permutation.

use crate::Index;

/// The first has only half as many SMs. Eight more SMs count as in none, and take single blocks and pairs before all others.
const GPCS: i64 = 8;
const SMS_PER_GPC: i64 = 16;

/// The number of the cluster that is dealt in this turn, among `count` clusters of `size` blocks.
pub fn cluster_number<'k>(turn: Index<'k>, count: Index<'k>, size: i64) -> Index<'k> {
    if !matches!(size, 2 | 4) {
        return turn;
    }
    // The rounds in which every GPC gets a cluster.
    let rounds = SMS_PER_GPC / 2 / size;
    let loose = if size == 2 { rounds } else { 0 };
    let early = loose + rounds * GPCS;
    let late = (count - early).max(0).min(rounds * (GPCS - 1));

    let is_early = turn.less(early);
    let early_turn = (turn - loose).max(0);
    let late_turn = (turn - early).max(0);
    let gpc = is_early.select(early_turn % GPCS, late_turn % (GPCS - 1) + 1);
    let round = is_early.select(early_turn / GPCS, late_turn / (GPCS - 1) + rounds);

    let others = (gpc - 1).max(0);
    let late_before = others * (late / (GPCS - 1)) + others.min(late % (GPCS - 1));
    let number = gpc * rounds + loose + late_before + round;
    let moves = !turn.less(loose) & turn.less(late + early) & !count.less(early);
    moves.select(number, turn)
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::Kernel;

    fn numbers(count: i64, size: i64) -> Vec<i64> {
        let k = Kernel::builder("numbers", 32);
        (0..count).map(|turn| cluster_number(k.index(turn), k.index(count), size).value().unwrap()).collect()
    }

    #[test]
    fn each_cluster_gets_a_number_of_its_own() {
        for (count, size) in iproduct!(1..80, 1..=8) {
            assert!(numbers(count, size).into_iter().sorted().eq(0..count), "{count} clusters of {size}");
        }
    }

    #[test]
    fn a_gpcs_clusters_are_consecutive() {
        // Where an H100 put 64 pairs. The first four lie outside what it treats as a GPC, and make up the small one.
        let gpcs = ["0000", &"01234567".repeat(4), &"1234567".repeat(4)].concat();
        assert_eq!(numbers(64, 2).iter().map(|number| number / 8).join(""), gpcs);
    }
}
