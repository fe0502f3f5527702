//! How far the history of each part of a cluster is known.

use std::ops::Range;

use crate::lanes::LaneMask;

/// One entry of a clock: a warp's program, one of its asynchronous queues, or a barrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub u16);

/// A point in the history of some lanes of a slot. Time counts a warp's releases, a queue's groups or a barrier's
/// phases, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch {
    pub slot: Slot,
    pub lanes: LaneMask,
    pub time: u32,
}

/// The latest known time of each lane of each slot.
#[derive(Clone, Debug, Default)]
pub struct Frontier {
    /// What holds for all lanes, which is nearly everything. It ends with the last slot of which anything is known.
    whole: Vec<u32>,
    /// Where some lanes are known further. Sorted, with one entry for each slot and set of lanes.
    partial: Vec<Epoch>,
}

impl Frontier {
    pub fn clear(&mut self) {
        self.whole.clear();
        self.partial.clear();
    }

    #[inline]
    fn reach(&mut self, slots: usize) {
        if self.whole.len() < slots {
            self.whole.resize(slots, 0);
        }
    }

    /// The time known for all lanes of `slot`.
    #[inline]
    pub fn time(&self, slot: Slot) -> u32 {
        self.whole.get(usize::from(slot.0)).copied().unwrap_or(0)
    }

    /// The time known for all lanes of each slot.
    #[inline]
    pub fn times(&self) -> &[u32] {
        &self.whole
    }

    #[inline]
    pub fn knows(&self, epoch: Epoch) -> bool {
        self.time(epoch.slot) >= epoch.time || self.lanes_past(epoch.slot, epoch.time).covers(epoch.lanes)
    }

    /// The lanes of `slot` that are known up to `time` or further.
    pub fn lanes_past(&self, slot: Slot, time: u32) -> LaneMask {
        if self.time(slot) >= time {
            return LaneMask::ALL;
        }
        let late = self.partial.iter().filter(|known| known.slot == slot && known.time >= time);
        late.fold(LaneMask::NONE, |lanes, known| lanes | known.lanes)
    }

    #[inline]
    pub fn learn(&mut self, epoch: Epoch) {
        if self.time(epoch.slot) >= epoch.time {
            return;
        }
        self.reach(usize::from(epoch.slot.0) + 1);
        if epoch.lanes.is_full() {
            self.whole[usize::from(epoch.slot.0)] = epoch.time;
        } else {
            self.learn_of_some(epoch);
        }
    }

    fn learn_of_some(&mut self, epoch: Epoch) {
        match self.partial.binary_search_by_key(&(epoch.slot, epoch.lanes), |known| (known.slot, known.lanes)) {
            Ok(at) => self.partial[at].time = self.partial[at].time.max(epoch.time),
            Err(at) => self.partial.insert(at, epoch),
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.whole.is_empty() {
            self.join_within(other, Slot(0)..Slot(u16::MAX));
        }
    }

    pub fn join_within(&mut self, other: &Self, slots: Range<Slot>) {
        let end = usize::from(slots.end.0).min(other.whole.len());
        let places = usize::from(slots.start.0).min(end)..end;
        self.reach(end);
        for (mine, &theirs) in self.whole[places.clone()].iter_mut().zip(&other.whole[places]) {
            *mine = (*mine).max(theirs);
        }
        self.join_partial(&other.partial, slots);
    }

    fn join_partial(&mut self, other: &[Epoch], slots: Range<Slot>) {
        let key = |epoch: &Epoch| (epoch.slot, epoch.lanes);
        // In a loop, both soon have the same entries.
        let mut alike = 0;
        for (mine, theirs) in self.partial.iter_mut().zip(other) {
            if key(mine) != key(theirs) || !slots.contains(&theirs.slot) {
                break;
            }
            mine.time = mine.time.max(theirs.time);
            alike += 1;
        }
        if alike == self.partial.len() && alike == other.len() {
            return;
        }
        let whole = &self.whole;
        let is_news = |epoch: &Epoch| epoch.time > whole[usize::from(epoch.slot.0)];
        let mut at = alike;
        for epoch in other[alike..].iter().filter(|epoch| slots.contains(&epoch.slot) && is_news(epoch)) {
            at += self.partial[at..].iter().take_while(|known| key(known) < key(epoch)).count();
            match self.partial.get_mut(at).filter(|known| key(known) == key(epoch)) {
                Some(known) => known.time = known.time.max(epoch.time),
                None => self.partial.insert(at, *epoch),
            }
        }
        self.partial.retain(is_news);
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const SLOTS: u16 = 3;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn frontiers_know_what_a_time_for_each_lane_knows(steps in vec((0..2_usize, 0..SLOTS, 0..7_usize, 1..9_u32), 1..60)) {
            let mut frontiers = [Frontier::default(), Frontier::default()];
            // Two lanes, and one that stands for the rest.
            let mut plain = [[[0; 3]; SLOTS as usize]; 2];
            for (which, slot, kind, time) in steps {
                let other = frontiers[1 - which].clone();
                let lanes = [LaneMask::only(0), LaneMask::only(1), LaneMask::only(0) | LaneMask::only(1), LaneMask::ALL];
                if let Some(&lanes) = lanes.get(kind) {
                    frontiers[which].learn(Epoch { slot: Slot(slot), lanes, time });
                    let times = &mut plain[which][usize::from(slot)];
                    lanes.take(3).for_each(|lane| times[lane] = times[lane].max(time));
                } else {
                    let slots = if kind == 4 { slot..slot + 1 } else { 0..SLOTS };
                    frontiers[which].join_within(&other, Slot(slots.start)..Slot(slots.end));
                    for (slot, lane) in iproduct!(slots.map(usize::from), 0..3) {
                        plain[which][slot][lane] = plain[0][slot][lane].max(plain[1][slot][lane]);
                    }
                }
                for (slot, lane, time) in iproduct!(0..SLOTS, 0..3, 1..9) {
                    let knows = frontiers[which].knows(Epoch { slot: Slot(slot), lanes: LaneMask::only(lane), time });
                    prop_assert_eq!(knows, plain[which][usize::from(slot)][lane] >= time);
                }
            }
        }
    }
}
