//! Checks one access against the history of each byte that it touches, and adds it to them.
//!
//! Neighbours mostly have the same history, so what holds for all the lanes of the instruction is remembered. Only where
//! that is not enough are single lanes looked at.

use warpmap_layout::Element;

use super::history::{EVERY_LANE, Entry, History, Log};
use crate::{
    lanes::LaneMask,
    machine::order::{Access, Accessor, Agent, Gap},
};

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

/// One instruction's access on its way over some bytes of one shadow.
pub struct Sweep<'a> {
    /// With all the lanes of the instruction.
    accessor: Accessor<'a>,
    /// Those that make an access of their own to the present bytes, if they do not all make it together.
    part: Option<LaneMask>,
    element: Option<Element>,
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
    pub blank: Option<Blank>,
}

impl<'a> Sweep<'a> {
    #[inline(always)]
    pub fn new(accessor: Accessor<'a>, element: Element) -> Self {
        Self {
            accessor,
            part: None,
            element: Some(if element == Element::Tf32 { Element::F32 } else { element }),
            entry: Entry::NONE,
            settled: accessor.settled(),
            followed: Entry::UNUSED,
            joined: (Entry::UNUSED, Entry::NONE),
            cleared: [Entry::NONE; _],
            blank: None,
        }
    }

    /// Goes on as the access of some of the instruction's lanes alone. Lanes write one at a time.
    #[inline(always)]
    pub fn pass_to(&mut self, lanes: LaneMask) {
        debug_assert!(self.accessor.lanes.covers(lanes) && (lanes.size() == 1 || !self.accessor.writes));
        (self.part, self.joined.0) = (Some(lanes), Entry::UNUSED);
    }

    /// The access to the present bytes.
    #[inline(always)]
    pub fn present(&self) -> Accessor<'a> {
        let mut accessor = self.accessor;
        if let Some(lanes) = self.part {
            (accessor.lanes, accessor.access.end.lanes) = (lanes, lanes);
        }
        accessor
    }

    /// For a write, the history that it leaves behind.
    #[inline(always)]
    pub fn begin(&mut self, log: &mut Log) -> Option<History> {
        if self.accessor.writes && self.entry == Entry::NONE {
            self.entry = log.push(self.accessor.access, Entry::NONE);
        }
        let lane = self.part.map_or(EVERY_LANE, |lanes| lanes.first() as u8);
        self.accessor.writes.then_some(History { write: self.entry, readers: Entry::NONE, lane, element: self.element })
    }

    /// Whether all lanes are already known to be free to write over `history`.
    #[inline(always)]
    pub fn is_free(&self, history: &History) -> bool {
        history.write == self.followed && self.is_cleared(history.readers)
    }

    /// Checks that the present lanes may write over `history`.
    #[inline(always)]
    pub fn check_write(&mut self, history: &History, log: &Log) -> Result<(), Gap> {
        if history.write != self.followed {
            self.follow_write(history, log)?;
        }
        if self.is_cleared(history.readers) { Ok(()) } else { self.follow_readers(history.readers, log) }
    }

    /// Checks a read by the present lanes, and adds it to `history`, which is of `byte`.
    #[inline(always)]
    pub fn read(&mut self, history: &mut History, log: &mut Log, byte: usize) -> Result<(), Gap> {
        if history.write != self.followed {
            self.follow_write(history, log)?;
            if history.element != self.element {
                self.note_blank(byte, history.element);
            }
        }
        if history.readers != self.joined.0 {
            let (access, head) = (self.present().access, &log[history.readers]);
            let next = if access.supersedes(&head.access) { head.next } else { history.readers };
            self.joined = (history.readers, log.push(access, next));
        }
        history.readers = self.joined.1;
        Ok(())
    }

    #[cold]
    fn note_blank(&mut self, byte: usize, holds: Option<Element>) {
        self.blank = self.blank.or(Some(Blank { byte, holds, lanes: self.present().lanes }));
    }

    #[inline(always)]
    fn is_settled(&self, earlier: &Access) -> bool {
        self.settled.get(usize::from(earlier.end.slot.0)).is_some_and(|&time| time >= earlier.end.time)
    }

    #[inline(always)]
    fn is_cleared(&self, readers: Entry) -> bool {
        self.cleared[readers.0 as usize % self.cleared.len()] == readers
    }

    #[inline(always)]
    fn follow_write(&mut self, history: &History, log: &Log) -> Result<(), Gap> {
        let write = &log[history.write].access;
        if self.is_settled(write) || !write.exists() || self.accessor.is_after(write) {
            self.followed = history.write;
            return Ok(());
        }
        self.follow_apart(std::iter::once(log.writer(history)), true)
    }

    #[inline(always)]
    fn follow_readers(&mut self, readers: Entry, log: &Log) -> Result<(), Gap> {
        let is_settled = |reader: &Access| self.is_settled(reader) && reader.agent != Agent::Wgmma;
        if log.list(readers).all(|reader| is_settled(reader) || self.accessor.is_after(reader)) {
            self.cleared[readers.0 as usize % self.cleared.len()] = readers;
            return Ok(());
        }
        self.follow_apart(log.list(readers).copied(), false)
    }

    /// Checks the present lanes alone.
    #[cold]
    fn follow_apart(&self, mut earlier: impl Iterator<Item = Access>, earlier_writes: bool) -> Result<(), Gap> {
        earlier.try_for_each(|earlier| self.present().follow(&earlier, earlier_writes))
    }
}
