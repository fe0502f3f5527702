//! Vector clocks: what a thread knows to have happened.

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
#[derive(Clone, Debug)]
pub struct Frontier {
    /// What holds for all lanes, which is nearly everything.
    whole: Vec<u32>,
    /// Where some lanes are known further. Sorted, with one entry for each slot and set of lanes.
    partial: Vec<Epoch>,
}

impl Frontier {
    pub fn new(slots: usize) -> Self {
        Self { whole: vec![0; slots], partial: vec![] }
    }

    /// The time known for all lanes of `slot`.
    #[inline]
    pub fn time(&self, slot: Slot) -> u32 {
        self.whole[usize::from(slot.0)]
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

    pub fn join(&mut self, other: &Self) {
        self.join_within(other, Slot(0)..Slot(self.whole.len() as u16));
    }

    #[inline]
    pub fn join_within(&mut self, other: &Self, slots: Range<Slot>) {
        let places = usize::from(slots.start.0)..usize::from(slots.end.0);
        for (mine, &theirs) in self.whole[places.clone()].iter_mut().zip(&other.whole[places]) {
            *mine = (*mine).max(theirs);
        }
        let whole = &self.whole;
        self.partial.retain(|known| known.time > whole[usize::from(known.slot.0)]);
        // Both are sorted, and mostly have the same entries.
        let mut at = 0;
        for &epoch in &other.partial {
            if slots.contains(&epoch.slot) && epoch.time > whole[usize::from(epoch.slot.0)] {
                let key = |epoch: &Epoch| (epoch.slot, epoch.lanes);
                at += self.partial[at..].iter().take_while(|known| key(known) < key(&epoch)).count();
                match self.partial.get_mut(at).filter(|known| key(known) == key(&epoch)) {
                    Some(known) => known.time = known.time.max(epoch.time),
                    None => self.partial.insert(at, epoch),
                }
            }
        }
    }
}

/// The three orders, each of which implies the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// It has happened.
    Execution,
    /// It has happened, and a release and an acquire of a wide enough scope have published its effect on memory.
    Visibility,
    /// It is visible, and a proxy fence has since made it visible to TMA and `wgmma` too.
    Proxy,
}

#[derive(Clone, Debug)]
pub struct Clock {
    pub executed: Frontier,
    pub visible: Frontier,
    pub fenced: Frontier,
}

impl Clock {
    pub fn new(slots: usize) -> Self {
        Self { executed: Frontier::new(slots), visible: Frontier::new(slots), fenced: Frontier::new(slots) }
    }

    pub fn clear(&mut self) {
        for frontier in [&mut self.executed, &mut self.visible, &mut self.fenced] {
            frontier.whole.fill(0);
            frontier.partial.clear();
        }
    }

    #[inline]
    pub fn frontier(&self, order: Order) -> &Frontier {
        match order {
            Order::Execution => &self.executed,
            Order::Visibility => &self.visible,
            Order::Proxy => &self.fenced,
        }
    }

    /// Learns `epoch` in `order` and the orders that it implies.
    pub fn learn(&mut self, epoch: Epoch, order: Order) {
        self.executed.learn(epoch);
        if order != Order::Execution {
            self.visible.learn(epoch);
        }
        if order == Order::Proxy {
            self.fenced.learn(epoch);
        }
    }

    /// Learns what `other` knows, through an edge that carries execution order alone, or everything.
    pub fn join(&mut self, other: &Self, edge: Order) {
        self.executed.join(&other.executed);
        if edge != Order::Execution {
            self.visible.join(&other.visible);
            self.fenced.join(&other.fenced);
        }
    }
}
