//! Remembers who last wrote each byte and who has read it since, and checks each new access against them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpmap_layout::Element;

use crate::machine::order::{Access, Accessor, Agent, Epoch, Gap};

/// Bytes that share a history until an access covers only part of them.
const GRANULE: usize = 16;
/// The end of a list of readers.
const END: u32 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct History {
    write: Access,
    element: Option<Element>,
    /// A list in [`Shadow::readers`]. Lists never change, so histories can share them.
    readers: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Granule {
    whole: History,
    /// How often it was halved. If ever, its histories are in [`Shadow::pieces`] and `whole` is stale.
    halvings: u8,
    /// The most halvings for which it has room there.
    room: u8,
    first_piece: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Reader {
    access: Access,
    next: u32,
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
}

/// One access on its way over some bytes.
pub struct Sweep<'a> {
    pub accessor: Accessor<'a>,
    element: Element,
    /// See [`Accessor::settled`].
    settled: &'a [u32],
    /// Neighbours mostly have the same history. This is the last write that took some work to follow.
    followed: Access,
    /// The last list of readers that was met, and the list that took its place.
    readers: Option<(u32, u32)>,
    pub blank: Option<Blank>,
}

impl<'a> Sweep<'a> {
    #[inline]
    pub fn new(accessor: Accessor<'a>, element: Element) -> Self {
        let (element, settled) = (if element == Element::Tf32 { Element::F32 } else { element }, accessor.settled());
        Self { accessor, element, settled, followed: Access::default(), readers: None, blank: None }
    }

    /// Goes on as the access of other lanes in the same instruction.
    #[inline]
    pub fn pass_to(&mut self, end: Epoch) {
        (self.accessor.access.end, self.accessor.lanes) = (end, end.lanes);
        (self.followed, self.readers) = (Access::default(), None);
    }

    #[inline(always)]
    fn is_settled(&self, earlier: &Access) -> bool {
        let time = self.settled.get(usize::from(earlier.end.slot.0));
        time.is_some_and(|&time| time >= earlier.end.time) && earlier.agent != Agent::Wgmma
    }

    #[inline(always)]
    fn record(&mut self, history: &mut History, readers: &mut Vec<Reader>, byte: usize) -> Result<(), Clash> {
        let clash = |gap| Clash { byte, gap };
        if !self.is_settled(&history.write) && history.write != self.followed && history.write.exists() {
            self.accessor.follow(&history.write, true).map_err(clash)?;
            self.followed = history.write;
        }
        let after = match self.readers {
            Some((before, after)) if before == history.readers => after,
            _ => {
                let after = self.meet(readers, history.readers).map_err(clash)?;
                self.readers.insert((history.readers, after)).1
            }
        };
        history.readers = after;
        if self.accessor.writes {
            (history.write, history.element) = (self.accessor.access, Some(self.element));
        } else if history.element != Some(self.element) {
            self.blank.get_or_insert(Blank { byte, holds: history.element });
        }
        Ok(())
    }

    /// A write must follow a list of readers, and ends it. A read joins it. Gives the new list.
    #[inline(always)]
    fn meet(&self, readers: &mut Vec<Reader>, first: u32) -> Result<u32, Gap> {
        if self.accessor.writes {
            for reader in list(readers, first) {
                if !self.is_settled(reader) {
                    self.accessor.follow(reader, false)?;
                }
            }
            return Ok(END);
        }
        let head = first.checked_sub(1).map(|head| &readers[head as usize]);
        let next = head.filter(|head| self.accessor.access.supersedes(&head.access)).map_or(first, |head| head.next);
        Ok(push(readers, self.accessor.access, next))
    }
}

#[derive(Debug, Default)]
pub struct Shadow {
    granules: Vec<Granule>,
    pieces: Vec<History>,
    /// A list's number is one more than the place of its head.
    readers: Vec<Reader>,
    live_readers: usize,
}

impl Shadow {
    pub fn grow_to(&mut self, bytes: usize) {
        self.granules.resize(bytes.div_ceil(GRANULE), Granule::default());
    }

    #[inline(always)]
    pub fn touch(&mut self, sweep: &mut Sweep<'_>, bytes: Range<usize>) -> Result<(), Clash> {
        let mut byte = bytes.start;
        while byte < bytes.end {
            let end = bytes.end.min((byte / GRANULE + 1) * GRANULE);
            let granule = &mut self.granules[byte / GRANULE];
            if granule.halvings == 0 && end - byte == GRANULE {
                sweep.record(&mut granule.whole, &mut self.readers, byte)?;
            } else {
                self.touch_pieces(sweep, byte..end)?;
            }
            byte = end;
        }
        Ok(())
    }

    fn touch_pieces(&mut self, sweep: &mut Sweep<'_>, bytes: Range<usize>) -> Result<(), Clash> {
        let index = bytes.start / GRANULE;
        let alignment = (bytes.start | bytes.end | GRANULE).trailing_zeros();
        let halvings = (GRANULE.ilog2() - alignment) as u8;
        if halvings > self.granules[index].halvings {
            self.halve(index, halvings);
        }
        let granule = &mut self.granules[index];
        let shift = GRANULE.ilog2() - u32::from(granule.halvings);
        let pieces = &mut self.pieces[granule.first_piece as usize..];
        let first = (bytes.start % GRANULE) >> shift;
        for (place, piece) in pieces[first..first + (bytes.len() >> shift)].iter_mut().enumerate() {
            sweep.record(piece, &mut self.readers, bytes.start + (place << shift))?;
        }
        if sweep.accessor.writes && bytes.len() == GRANULE {
            (granule.whole, granule.halvings) = (pieces[0], 0);
        }
        Ok(())
    }

    fn halve(&mut self, index: usize, halvings: u8) {
        let old = self.granules[index];
        let granule = &mut self.granules[index];
        if halvings > old.room {
            (granule.room, granule.first_piece) = (halvings, self.pieces.len() as u32);
            self.pieces.resize(self.pieces.len() + (1 << halvings), History::default());
        }
        granule.halvings = halvings;
        // Backwards, since the old pieces may be at the front of the new.
        for piece in (0..1 << halvings).rev() {
            let parent = old.first_piece as usize + (piece >> (halvings - old.halvings));
            let history = if old.halvings == 0 { old.whole } else { self.pieces[parent] };
            self.pieces[granule.first_piece as usize + piece] = history;
        }
    }

    /// The last write of `byte`.
    pub fn writer(&self, byte: usize) -> Access {
        self.histories(byte / GRANULE)
            .take_while(|&(start, _)| start <= byte)
            .last()
            .map_or_else(Access::default, |(_, h)| h.write)
    }

    fn histories(&self, index: usize) -> impl Iterator<Item = (usize, &History)> {
        let granule = &self.granules[index];
        let histories = match granule.halvings {
            0 => std::slice::from_ref(&granule.whole),
            halvings => &self.pieces[granule.first_piece as usize..][..1 << halvings],
        };
        (index * GRANULE..).step_by(GRANULE >> granule.halvings).zip(histories)
    }

    /// The first access that passes `test` and that no later write is known to follow.
    pub fn find(&self, test: impl Fn(&Access) -> bool) -> Option<Access> {
        let mut last = History::default();
        let histories = (0..self.granules.len()).flat_map(|index| self.histories(index));
        histories.filter(|(_, history)| std::mem::replace(&mut last, **history) != **history).find_map(
            |(_, history)| {
                let mut accesses =
                    list(&self.readers, history.readers).chain(Some(&history.write).filter(|w| w.exists()));
                accesses.find(|access| test(access)).copied()
            },
        )
    }

    /// Now and then drops the readers that no history needs. No [`Sweep`] may be under way.
    #[inline]
    pub fn tidy(&mut self) {
        if self.readers.len() > 2 * self.live_readers + 4 * (self.granules.len() + self.pieces.len()) + (1 << 14) {
            self.collect_readers();
        }
    }

    fn collect_readers(&mut self) {
        let old = std::mem::take(&mut self.readers);
        let mut moved: FxHashMap<u32, u32> = FxHashMap::default();
        let mut kept: Vec<Access> = vec![];
        for granule in &mut self.granules {
            let histories = match granule.halvings {
                0 => std::slice::from_mut(&mut granule.whole),
                halvings => &mut self.pieces[granule.first_piece as usize..][..1 << halvings],
            };
            for history in histories.iter_mut().filter(|history| history.readers != END) {
                history.readers = *moved.entry(history.readers).or_insert_with(|| {
                    for access in list(&old, history.readers) {
                        if !kept.iter().any(|newer| newer.supersedes(access)) {
                            kept.push(*access);
                        }
                    }
                    kept.drain(..).rev().fold(END, |next, access| push(&mut self.readers, access, next))
                });
            }
        }
        self.live_readers = self.readers.len();
    }
}

#[inline]
fn push(readers: &mut Vec<Reader>, access: Access, next: u32) -> u32 {
    readers.push(Reader { access, next });
    readers.len() as u32
}

#[inline]
fn list(readers: &[Reader], mut next: u32) -> impl Iterator<Item = &Access> {
    std::iter::from_fn(move || {
        let reader = &readers[next.checked_sub(1)? as usize];
        next = reader.next;
        Some(&reader.access)
    })
}
