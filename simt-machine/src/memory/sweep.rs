//! Checks one access against the history of each byte that it touches, and adds it to them.
//!
//! Neighbours mostly have the same history, so what holds for all the lanes of the instruction is remembered. Only where
//! that is not enough are single lanes looked at.

use warpmap_layout::Element;

use super::history::{EVERY_LANE, Entry, History, Log};
use crate::{
    lanes::LaneMask,
    order::{Access, Accessor, Agent, Gap, Order},
};

/// What a driver knows of the values that an access moves.
#[derive(Clone, Copy, Debug)]
pub struct Payload {
    element: Option<Element>,
    unchanged: LaneMask,
}

impl Payload {
    /// Bytes of no type. The driver itself knows which were never written.
    pub const BYTES: Self = Self { element: None, unchanged: LaneMask::NONE };

    /// Elements, which must be read as the type that they were written as.
    #[inline]
    pub fn of(element: Element) -> Self {
        Self { element: Some(if element == Element::Tf32 { Element::F32 } else { element }), ..Self::BYTES }
    }

    /// Says that these lanes store the very bytes that are there already.
    pub fn unchanged_in(self, unchanged: LaneMask) -> Self {
        Self { unchanged, ..self }
    }

    pub(crate) fn untyped(self) -> Self {
        Self { element: None, ..self }
    }
}

/// Why an access is at fault, and the first byte for which it is.
#[derive(Clone, Copy, Debug)]
pub struct Clash {
    pub byte: usize,
    pub gap: Gap,
}

/// A read of a byte that holds nothing, or an element of another type.
#[derive(Clone, Copy, Debug)]
pub struct Blank {
    pub byte: usize,
    pub holds: Option<Element>,
    pub lanes: LaneMask,
}

/// Why a run may go on after a clash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Excuse {
    /// One of the two loads registers, and does no harm unless they are used.
    RacingLoad,
    /// Both store the same value.
    SameValue,
    /// A bulk copy overwrites what was read before it, with no proxy fence.
    UnfencedRead,
    /// A bulk copy overwrites what a warpgroup has read, though only some of its warps have said so.
    WarpgroupInStep,
    /// A warp overwrites what it has read, and one of the two is an instruction of the whole warp.
    WarpInStep,
}

/// What a sweep has noticed and gone on from.
#[derive(Debug, Default)]
pub struct Remarks {
    pub blank: Option<Blank>,
    /// Each with the lanes whose access it is.
    pub excused: Vec<(Excuse, Clash, LaneMask)>,
}

/// One instruction's access on its way over some bytes of one shadow.
pub struct Sweep<'a> {
    /// With all the lanes of the instruction.
    accessor: Accessor<'a>,
    /// Those that make an access of their own to the present bytes, if they do not all make it together.
    part: Option<LaneMask>,
    payload: Payload,
    /// The entry of a write, once it has begun.
    entry: Entry,
    /// See [`Accessor::settled`].
    settled: &'a [u32],
    /// The last write that all lanes were found to follow.
    followed: Entry,
    /// The last list of readers that a read has joined, and the list that took its place.
    joined: (Entry, Entry),
    /// Lists of readers that all lanes follow, by the low bits of their numbers.
    cleared: [Entry; 16],
    /// Whether it goes on after a clash that has an [`Excuse`].
    pub is_lenient: bool,
    /// Tells which warps share a block, for strong accesses.
    pub warps_per_block: usize,
    pub remarks: Remarks,
}

impl<'a> Sweep<'a> {
    #[inline(always)]
    pub fn new(accessor: Accessor<'a>, payload: Payload) -> Self {
        Self {
            accessor,
            part: None,
            payload,
            entry: Entry::NONE,
            settled: accessor.settled(),
            followed: Entry::UNUSED,
            joined: (Entry::UNUSED, Entry::NONE),
            cleared: [Entry::NONE; _],
            is_lenient: false,
            warps_per_block: 1,
            remarks: Remarks::default(),
        }
    }

    /// Goes on as the access of some of the instruction's lanes alone. Lanes write one at a time.
    #[inline(always)]
    pub fn pass_to(&mut self, lanes: LaneMask) {
        debug_assert!(self.accessor.lanes.covers(lanes) && (lanes.size() == 1 || !self.accessor.writes));
        self.part = Some(lanes);
        self.joined.0 = Entry::UNUSED;
    }

    /// The access to the present bytes.
    #[inline(always)]
    pub fn present(&self) -> Accessor<'a> {
        match self.part {
            Some(lanes) => Accessor { lanes, access: self.accessor.access.on(lanes), ..self.accessor },
            None => self.accessor,
        }
    }

    /// For a write, the history that it leaves behind.
    #[inline(always)]
    pub fn begin(&mut self, log: &mut Log) -> Option<History> {
        if self.accessor.writes && self.entry == Entry::NONE {
            self.entry = log.push(self.accessor.access, Entry::NONE);
        }
        let lane = self.part.map_or(EVERY_LANE, |lanes| lanes.first() as u8);
        let history = History { write: self.entry, readers: Entry::NONE, lane, element: self.payload.element };
        self.accessor.writes.then_some(history)
    }

    /// Whether all lanes are already known to be free to write over `history`.
    #[inline(always)]
    pub fn is_free(&self, history: &History) -> bool {
        history.write == self.followed && self.is_cleared(history.readers)
    }

    /// Checks that the present lanes may write over `history`, which is of `byte`.
    #[inline(always)]
    pub fn check_write(&mut self, history: &History, log: &Log, byte: usize) -> Result<(), Gap> {
        if history.write != self.followed {
            self.follow_write(history, log, byte)?;
        }
        if self.is_cleared(history.readers) { Ok(()) } else { self.follow_readers(history.readers, log, byte) }
    }

    /// Checks a read by the present lanes, and adds it to `history`, which is of `byte`.
    #[inline(always)]
    pub fn read(&mut self, history: &mut History, log: &mut Log, byte: usize) -> Result<(), Gap> {
        if history.write != self.followed {
            self.follow_write(history, log, byte)?;
            if history.element != self.payload.element {
                self.note_blank(byte, history.element);
            }
        }
        if history.readers != self.joined.0 {
            let access = self.present().access;
            let head = &log[history.readers];
            let next = if access.supersedes(&head.access) { head.next } else { history.readers };
            self.joined = (history.readers, log.push(access, next));
        }
        history.readers = self.joined.1;
        Ok(())
    }

    /// Does what the last [`Sweep::read`] did, to a history that is like that one's.
    #[inline(always)]
    pub fn last_read(&self) -> impl Fn(&mut History) -> Option<()> + use<> {
        let Self { followed, joined: (before, after), .. } = *self;
        move |history| ((history.write, history.readers) == (followed, before)).then(|| history.readers = after)
    }

    /// Checks a strong access, and adds it to `history`. Other strong accesses matter only if it `compares_scopes`.
    pub fn strong(
        &mut self,
        history: &mut History,
        log: &mut Log,
        byte: usize,
        compares_scopes: bool,
    ) -> Result<(), Gap> {
        let Accessor { access, writes, .. } = self.accessor;
        self.follow_one(&log.writer(history), true, byte)?;
        if writes && !self.is_cleared(history.readers) {
            self.follow_readers(history.readers, log, byte)?;
        }
        for other in log.strong(history).take_while(|_| compares_scopes) {
            let other_writes = other.agent.is_strong_write();
            if (writes || other_writes) && !access.is_morally_strong_with(other, self.warps_per_block) {
                self.follow_one(other, other_writes, byte)?;
            }
        }
        log.add_strong(history, access);
        Ok(())
    }

    #[cold]
    fn note_blank(&mut self, byte: usize, holds: Option<Element>) {
        self.remarks.blank = self.remarks.blank.or(Some(Blank { byte, holds, lanes: self.present().lanes }));
    }

    #[inline(always)]
    fn is_settled(&self, earlier: &Access) -> bool {
        let time = self.settled.get(usize::from(earlier.end.slot.0));
        time.is_some_and(|&time| time >= earlier.end.time) && earlier.cluster == self.accessor.access.cluster
    }

    #[inline(always)]
    fn is_cleared(&self, readers: Entry) -> bool {
        self.cleared[readers.0 as usize % self.cleared.len()] == readers
    }

    #[inline(always)]
    fn follow_write(&mut self, history: &History, log: &Log, byte: usize) -> Result<(), Gap> {
        let link = &log[history.write];
        let write = &link.access;
        if link.next == Entry::NONE && (self.is_settled(write) || !write.exists() || self.accessor.is_after(write)) {
            self.followed = history.write;
            return Ok(());
        }
        self.follow_writes_apart(history, log, byte)
    }

    #[cold]
    fn follow_writes_apart(&mut self, history: &History, log: &Log, byte: usize) -> Result<(), Gap> {
        self.follow_one(&log.writer(history), true, byte)?;
        let writes = self.accessor.writes;
        let mut rivals = log.strong(history).filter(|strong| writes || strong.agent.is_strong_write());
        rivals.try_for_each(|strong| self.follow_one(strong, strong.agent.is_strong_write(), byte))
    }

    #[inline(always)]
    fn follow_readers(&mut self, readers: Entry, log: &Log, byte: usize) -> Result<(), Gap> {
        let is_settled = |reader: &Access| self.is_settled(reader) && reader.agent != Agent::Wgmma;
        if log.list(readers).all(|reader| is_settled(reader) || self.accessor.is_after(reader)) {
            self.cleared[readers.0 as usize % self.cleared.len()] = readers;
            return Ok(());
        }
        self.follow_readers_apart(readers, log, byte)
    }

    #[cold]
    fn follow_readers_apart(&mut self, readers: Entry, log: &Log, byte: usize) -> Result<(), Gap> {
        log.list(readers).try_for_each(|reader| self.follow_one(reader, false, byte))?;
        if self.part.is_none() {
            // What was excused once need not be found again.
            self.cleared[readers.0 as usize % self.cleared.len()] = readers;
        }
        Ok(())
    }

    /// Checks the present lanes alone.
    fn follow_one(&mut self, earlier: &Access, earlier_writes: bool, byte: usize) -> Result<(), Gap> {
        let present = self.present();
        let Err(gap) = present.follow(earlier, earlier_writes) else { return Ok(()) };
        let excuse = self.excuse(&present, &gap).filter(|_| self.is_lenient).ok_or(gap)?;
        let is_known = |(_, clash, lanes): &(_, Clash, _)| (clash.gap, *lanes) == (gap, present.lanes);
        if !self.remarks.excused.last().is_some_and(is_known) {
            self.remarks.excused.push((excuse, Clash { byte, gap }, present.lanes));
        }
        Ok(())
    }

    fn excuse(&self, present: &Accessor<'_>, gap: &Gap) -> Option<Excuse> {
        let loads = |access: &Access, writes: bool| !writes && matches!(access.agent, Agent::Lanes | Agent::Warp);
        let refills = present.access.agent == Agent::BulkLoad && present.writes && !gap.earlier_writes;
        let are_alike = present.access.agent == gap.earlier.agent || !gap.earlier.agent.is_asynchronous();
        let both_store = present.writes && gap.earlier_writes && are_alike;
        let is_own = (gap.earlier.cluster, gap.earlier.end.slot) == (present.access.cluster, present.access.end.slot);
        let agents = (gap.earlier.agent, present.access.agent);
        let is_aligned = matches!(agents, (Agent::Warp, Agent::Warp | Agent::Lanes) | (Agent::Lanes, Agent::Warp));
        if is_own && is_aligned && present.writes && !gap.earlier_writes && gap.missing != Order::Execution {
            Some(Excuse::WarpInStep)
        } else if refills && gap.missing != Order::Execution {
            Some(Excuse::UnfencedRead)
        } else if refills && present.is_presumably_after(&gap.earlier) {
            Some(Excuse::WarpgroupInStep)
        } else if loads(&present.access, present.writes) || loads(&gap.earlier, gap.earlier_writes) {
            Some(Excuse::RacingLoad)
        } else {
            (both_store && self.payload.unchanged.covers(present.lanes)).then_some(Excuse::SameValue)
        }
    }
}
