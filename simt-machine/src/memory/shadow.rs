//! Remembers who last wrote each byte and who has read it since, and checks each new access against them.

use std::ops::Range;

use super::{
    addresses::Addresses,
    history::{Entry, History, Log},
    sweep::{Clash, Sweep},
};
use crate::{
    lanes::LaneMask,
    order::{Access, Gap},
};

/// Bytes that share a history until an access covers only part of them.
pub const GRANULE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Granule {
    Whole(History),
    /// Its histories are in [`Shadow::pieces`] from `first`, each for `1 << shift` bytes.
    Split {
        first: u32,
        shift: u8,
    },
}

/// A bit for each byte of a granule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub written: u16,
    /// Read, and not written.
    pub read: u16,
}

#[derive(Debug, Default)]
pub struct Shadow {
    granules: Vec<Granule>,
    pieces: Vec<History>,
    log: Log,
    /// The length of the log after it was last collected.
    live: usize,
    /// Whether some strong access has had a scope that leaves out threads which can reach this memory.
    has_narrow_scopes: bool,
}

impl Shadow {
    pub fn grow_to(&mut self, bytes: usize) {
        self.granules.resize(bytes.div_ceil(GRANULE), Granule::Whole(History::default()));
    }

    pub fn touch(&mut self, sweep: &mut Sweep<'_>, bytes: Range<usize>) -> Result<(), Clash> {
        if !bytes.is_empty() && bytes.start / GRANULE == (bytes.end - 1) / GRANULE {
            return self.touch_each(sweep, std::iter::once(bytes.start), bytes.len());
        }
        let whole = bytes.start.next_multiple_of(GRANULE).min(bytes.end);
        let whole = whole..whole.max(bytes.end / GRANULE * GRANULE);
        let edge = |this: &mut Self, sweep: &mut Sweep<'_>, bytes: Range<usize>| match bytes.is_empty() {
            true => Ok(()),
            false => this.touch_each(sweep, std::iter::once(bytes.start), bytes.len()),
        };
        edge(self, sweep, bytes.start..whole.start)?;
        self.touch_each(sweep, (whole.start / GRANULE..whole.end / GRANULE).map(|index| index * GRANULE), GRANULE)?;
        edge(self, sweep, whole.end..bytes.end)
    }

    /// A strong access. It `is_narrow` if its scope leaves out threads that can reach these bytes.
    pub fn touch_strong(&mut self, sweep: &mut Sweep<'_>, bytes: Range<usize>, is_narrow: bool) -> Result<(), Clash> {
        self.has_narrow_scopes |= is_narrow;
        let compares_scopes = self.has_narrow_scopes;
        let mut start = bytes.start;
        while start < bytes.end {
            let end = (start + 1).next_multiple_of(GRANULE).min(bytes.end);
            self.for_each_history(start, end - start, |history, log, byte| {
                sweep.strong(history, log, byte, compares_scopes)
            })?;
            start = end;
        }
        Ok(())
    }

    /// As [`Shadow::touch`] for the 16 aligned bytes from each of `starts`.
    #[inline(never)]
    pub fn touch_granules(&mut self, sweep: &mut Sweep<'_>, starts: &[u32]) -> Result<(), Clash> {
        self.touch_each(sweep, starts.iter().map(|&start| start as usize), GRANULE)
    }

    /// Each of `lanes` writes `size` aligned bytes at its own address.
    #[inline(never)]
    pub fn write_apart(
        &mut self,
        sweep: &mut Sweep<'_>,
        lanes: LaneMask,
        bytes: &Addresses,
        size: usize,
    ) -> Result<(), Clash> {
        let Some(written) = sweep.begin(&mut self.log) else { unreachable!("it is a write") };
        for lane in lanes {
            self.for_each_history(
                bytes.at(lane) as usize,
                size,
                #[inline(always)]
                |history, log, byte| {
                    if !sweep.is_free(history) {
                        sweep.pass_to(LaneMask::only(lane));
                        sweep.check_write(history, log, byte)?;
                    }
                    *history = History { lane: lane as u8, ..written };
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// Of `lanes`, each set that has one address reads `size` aligned bytes there.
    #[inline(never)]
    pub fn read_apart(
        &mut self,
        sweep: &mut Sweep<'_>,
        lanes: LaneMask,
        bytes: &Addresses,
        size: usize,
    ) -> Result<(), Clash> {
        for &set in bytes.broadcast().sets.iter().filter(|&&set| !(set & lanes).is_empty()) {
            sweep.pass_to(set & lanes);
            self.for_each_history(
                bytes.at(set.first()) as usize,
                size,
                #[inline(always)]
                |history, log, byte| sweep.read(history, log, byte),
            )?;
        }
        Ok(())
    }

    /// As [`Shadow::touch`] for `size` bytes of one granule from each of `starts`.
    #[inline(always)]
    fn touch_each(
        &mut self,
        sweep: &mut Sweep<'_>,
        mut starts: impl Iterator<Item = usize>,
        size: usize,
    ) -> Result<(), Clash> {
        if let Some(written) = sweep.begin(&mut self.log) {
            while let Some(start) = self.next_unlike(&mut starts, size, |it| sweep.is_free(it).then(|| *it = written)) {
                self.for_each_history(
                    start,
                    size,
                    #[inline(always)]
                    |history, log, byte| sweep.check_write(history, log, byte).map(|()| *history = written),
                )?;
            }
        } else {
            while let Some(start) = self.next_unlike(&mut starts, size, sweep.last_read()) {
                self.for_each_history(
                    start,
                    size,
                    #[inline(always)]
                    |history, log, byte| sweep.read(history, log, byte),
                )?;
            }
        }
        Ok(())
    }

    /// Passes over the whole granules on which the sweep can `repeat` what it did on another. Most are such, so they get
    /// a loop with nothing else in it.
    #[inline(always)]
    fn next_unlike(
        &mut self,
        starts: &mut impl Iterator<Item = usize>,
        size: usize,
        repeat: impl Fn(&mut History) -> Option<()>,
    ) -> Option<usize> {
        let granules = &mut self.granules[..];
        starts.find(|start| match &mut granules[start / GRANULE] {
            Granule::Whole(history) if size == GRANULE => repeat(history).is_none(),
            _ => true,
        })
    }

    /// Gives `visit` each history of `size` bytes of one granule, with the first byte that it is of.
    #[inline(always)]
    fn for_each_history(
        &mut self,
        start: usize,
        size: usize,
        mut visit: impl FnMut(&mut History, &mut Log, usize) -> Result<(), Gap>,
    ) -> Result<(), Clash> {
        let (first, shift) = match &mut self.granules[start / GRANULE] {
            Granule::Whole(history) if size == GRANULE => {
                return visit(history, &mut self.log, start).map_err(|gap| Clash { byte: start, gap });
            }
            &mut Granule::Split { first, shift } if (start | size) & ((1 << shift) - 1) == 0 => (first, shift),
            _ => self.split(start / GRANULE, (start | size).trailing_zeros() as u8),
        };
        let mut byte = start;
        for piece in &mut self.pieces[first as usize + ((start % GRANULE) >> shift)..][..size >> shift] {
            visit(piece, &mut self.log, byte).map_err(|gap| Clash { byte, gap })?;
            byte += 1 << shift;
        }
        Ok(())
    }

    /// Gives a granule a history for each `1 << shift` bytes, for good.
    #[inline(never)]
    fn split(&mut self, index: usize, shift: u8) -> (u32, u8) {
        let first = self.pieces.len() as u32;
        for piece in 0..GRANULE >> shift {
            self.pieces.push(self.history(index * GRANULE + (piece << shift)));
        }
        self.granules[index] = Granule::Split { first, shift };
        (first, shift)
    }

    fn history(&self, byte: usize) -> History {
        let histories = self.histories(&self.granules[byte / GRANULE]);
        histories[byte % GRANULE * histories.len() / GRANULE]
    }

    fn histories<'a>(&'a self, granule: &'a Granule) -> &'a [History] {
        match granule {
            Granule::Whole(history) => std::slice::from_ref(history),
            &Granule::Split { first, shift } => &self.pieces[first as usize..][..GRANULE >> shift],
        }
    }

    /// The last write of `byte`.
    pub fn writer(&self, byte: usize) -> Access {
        self.log.writer(&self.history(byte))
    }

    /// What has been done to the bytes of a granule.
    pub fn usage(&self, granule: usize) -> Usage {
        let histories = self.histories(&self.granules[granule]);
        let size = GRANULE / histories.len();
        let mut usage = Usage::default();
        for (piece, history) in histories.iter().enumerate() {
            let bits = (u16::MAX >> (GRANULE - size)) << (piece * size);
            if self.log[history.write].access.exists() || self.log.strong(history).any(|it| it.agent.is_strong_write())
            {
                usage.written |= bits;
            } else if history.readers != Entry::NONE || history.write != Entry::NONE {
                usage.read |= bits;
            }
        }
        usage
    }

    /// The first access that passes `test` and that no later write is known to follow. If one lane of an access passes, so
    /// must the whole.
    pub fn find(&self, test: impl Fn(&Access) -> bool) -> Option<Access> {
        // Histories share most of their entries, so each is looked at once.
        let mut seen = vec![false; self.log.len()];
        let mut is_new = |entry: Entry| entry != Entry::NONE && !std::mem::replace(&mut seen[entry.0 as usize], true);
        let mut suspects = vec![false; self.log.len()];
        let unlike = self.granules.chunk_by(Granule::eq).map(|alike| &alike[0]);
        unlike.flat_map(|granule| self.histories(granule)).find_map(|history| {
            if is_new(history.readers)
                && let Some(reader) = self.log.list(history.readers).find(|reader| test(reader))
            {
                return Some(*reader);
            }
            if is_new(history.write) {
                if let Some(strong) = self.log.strong(history).find(|strong| test(strong)) {
                    return Some(*strong);
                }
                suspects[history.write.0 as usize] = test(&self.log[history.write].access);
            }
            suspects[history.write.0 as usize].then(|| self.log.writer(history)).filter(&test)
        })
    }

    /// Now and then drops the accesses that no history needs. No [`Sweep`] may be under way.
    #[inline]
    pub fn tidy(&mut self) {
        if self.log.len() > 2 * (self.live + self.granules.len() + self.pieces.len()) + (1 << 12) {
            self.collect();
        }
    }

    #[cold]
    pub(super) fn collect(&mut self) {
        let wholes = self.granules.iter_mut().filter_map(|granule| match granule {
            Granule::Whole(history) => Some(history),
            Granule::Split { .. } => None,
        });
        self.log.collect(wholes.chain(&mut self.pieces));
        self.live = self.log.len();
    }
}
