//! Remembers who last wrote each byte and who has read it since, and checks each new access against them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sweep::{Clash, END, History, Reader, Sweep, list, push};
use crate::machine::order::Access;

/// Bytes that share a history until an access covers only part of them.
const GRANULE: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Granule {
    whole: History,
    /// How often it was halved. If ever, its histories are in [`Shadow::pieces`] and `whole` is stale.
    halvings: u8,
    /// The most halvings for which it has room there.
    room: u8,
    first_piece: u32,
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

    /// As [`Shadow::touch`] for the 16 aligned bytes from each of `starts`.
    pub fn touch_granules(&mut self, sweep: &mut Sweep<'_>, starts: &[u32]) -> Result<(), Clash> {
        self.preview(starts);
        for &start in starts {
            let byte = start as usize;
            match &mut self.granules[byte / GRANULE] {
                Granule { halvings: 0, whole, .. } => sweep.record(whole, &mut self.readers, byte)?,
                _ => self.touch_pieces(sweep, byte..byte + GRANULE)?,
            }
        }
        Ok(())
    }

    /// Brings the histories of `bytes` into the host's cache together, rather than one after the other.
    #[inline]
    pub fn preview(&self, bytes: &[u32]) {
        let granules = bytes.iter().filter_map(|&byte| self.granules.get(byte as usize / GRANULE));
        std::hint::black_box(granules.fold(0, |any, granule| any | granule.halvings));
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
