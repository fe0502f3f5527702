//! Global memory as one cluster sees it: what earlier launches left, under its own writes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Global, PAGE, Sweep, geometry::Located, shadow::Shadow};
use crate::{
    domain::{Arithmetic, Cell, Progression, Run, ZERO},
    ir::Id,
    machine::{
        code::Pc,
        order::{Access, Gap},
    },
    plan::{Buffer, Purpose},
};

struct Page {
    first: usize,
    cells: [Cell; PAGE],
    /// The warp, in the low byte, and the instruction of each element's last write, or else of its last read.
    touchers: [u32; PAGE],
    written: u32,
    touched: u32,
}

/// Neighbouring elements in one page of a buffer, which one instruction touched last.
pub struct Span {
    pub buffer: Id<Buffer>,
    first: u32,
    len: u8,
    pub writes: bool,
    /// What it wrote, if it writes.
    pub cells: Progression,
    pub warp: u8,
    pub pc: Pc,
}

impl Span {
    pub fn numbers(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.len)
    }
}

impl Page {
    /// Cuts what was touched into spans. The cells of each are all `alike`.
    fn spans(&self, buffer: Id<Buffer>, alike: impl Fn(Cell, Cell) -> bool) -> impl Iterator<Item = Span> {
        let mut rest = self.touched;
        std::iter::from_fn(move || {
            let start = Some(rest.trailing_zeros() as usize).filter(|&start| start < PAGE)?;
            let (first, toucher, writes) = (self.cells[start], self.touchers[start], self.written >> start & 1 == 1);
            let cells = Progression { first, step: self.cells[(start + 1) % PAGE].wrapping_sub(first) };
            let same_kind = if writes { self.written } else { self.touched & !self.written };
            let limit = start + (same_kind >> start).trailing_ones() as usize;
            let goes_on = |index: usize| {
                let cell = self.cells[index];
                self.touchers[index] == toucher && cell == cells.at(index - start) && alike(first, cell)
            };
            let end = (start + 1..limit).find(|&index| !goes_on(index)).unwrap_or(limit);
            rest &= u32::MAX.unbounded_shl(end as u32);
            let (first, len) = ((self.first + start) as u32, (end - start) as u8);
            Some(Span { buffer, first, len, writes, cells, warp: toucher as u8, pc: toucher >> 8 })
        })
    }

    fn note(&mut self, elements: Range<usize>, access: &Access, writes: bool) {
        let bits = (u32::MAX >> (PAGE - elements.len())) << elements.start;
        let toucher = access.pc << 8 | u32::from(access.warp);
        match writes {
            true => self.touchers[elements].fill(toucher),
            false => {
                elements.filter(|index| self.written >> index & 1 == 0).for_each(|index| self.touchers[index] = toucher)
            }
        }
        self.touched |= bits;
        self.written |= if writes { bits } else { 0 };
    }
}

#[derive(Default)]
struct Layer {
    pages: Vec<Page>,
    places: FxHashMap<usize, usize>,
    /// Of the pages, laid end to end.
    shadow: Shadow,
}

impl Layer {
    /// Cuts a run of elements at the pages' edges. Gives `visit` each page, its part of the run, and that part's bytes in
    /// the shadow.
    fn for_each_part(
        &mut self,
        run: Range<usize>,
        size: usize,
        mut visit: impl FnMut(&mut Page, Range<usize>, &mut Shadow, Range<usize>) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let mut number = run.start;
        while number < run.end {
            let first = number / PAGE * PAGE;
            let place = *self.places.entry(first).or_insert_with(|| {
                self.pages.push(Page { first, cells: [ZERO; PAGE], touchers: [0; PAGE], written: 0, touched: 0 });
                self.shadow.grow_to(self.pages.len() * PAGE * size);
                self.pages.len() - 1
            });
            let part = number - first..PAGE.min(run.end - first);
            let bytes = (place * PAGE + part.start) * size..(place * PAGE + part.end) * size;
            visit(&mut self.pages[place], part, &mut self.shadow, bytes)?;
            number = first + PAGE;
        }
        Ok(())
    }
}

/// What is wrong with an access. Elements go by their numbers.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    Outside { offset: i64 },
    Clash { number: usize, gap: Gap },
}

pub struct Overlay<'a> {
    pub global: &'a Global<'a>,
    layers: Vec<Layer>,
    /// The first element that was read before anything wrote it.
    pub blank: Option<(Id<Buffer>, usize)>,
    /// What was written since it was last emptied, while a path is being recorded.
    pub journal: Option<Vec<(Id<Buffer>, usize, Cell)>>,
}

impl<'a> Overlay<'a> {
    pub fn new(global: &'a Global<'a>) -> Self {
        let layers = global.stores.iter().map(|_| Layer::default()).collect();
        Self { global, layers, blank: None, journal: None }
    }

    /// All that was touched. The cells of each span are all `alike`.
    pub fn spans(&self, alike: impl Fn(Cell, Cell) -> bool + Copy) -> Vec<Span> {
        let layers = self.global.plan.buffers.entries().zip(&self.layers);
        let mut spans = vec![];
        for ((buffer, _), layer) in layers {
            layer.pages.iter().for_each(|page| spans.extend(page.spans(buffer, alike)));
        }
        spans
    }

    pub fn tidy(&mut self, buffer: Id<Buffer>) {
        self.layers[buffer.index()].shadow.tidy();
    }

    /// Cuts `count` elements from `offset` into runs along one axis, each with its range among those elements.
    #[inline]
    fn for_each_run(
        global: &Global<'_>,
        buffer: Id<Buffer>,
        offset: i64,
        count: usize,
        mut visit: impl FnMut(&Located, i64, Range<usize>) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let mut done = 0;
        while done < count {
            let offset = offset.saturating_add(done as i64);
            let located = global.stores[buffer.index()].geometry.locate(offset).ok_or(Trouble::Outside { offset })?;
            let end = count.min(done + located.run);
            visit(&located, offset, done..end)?;
            done = end;
        }
        Ok(())
    }

    /// A tensor that this launch only reads needs no `sweep`.
    #[inline]
    pub fn read(
        &mut self,
        data: &impl Arithmetic,
        buffer: Id<Buffer>,
        offset: i64,
        cells: &mut [Cell],
        mut sweep: Option<&mut Sweep<'_>>,
    ) -> Result<(), Trouble> {
        let (store, about) = (&self.global.stores[buffer.index()], &self.global.plan.buffers[buffer]);
        Self::for_each_run(self.global, buffer, offset, cells.len(), |at, offset, range| {
            let cells = &mut cells[range];
            let given = about.is_given();
            if given {
                data.initial(&Run { buffer, offset, coordinates: &at.coordinates, axis: at.axis }, cells);
            }
            if store.is_input() {
                return Ok(());
            }
            let mut blanks = vec![];
            for (number, cell) in (at.number..).zip(cells.iter_mut()) {
                match store.get(number) {
                    (_, 0) if about.purpose != Purpose::Sum => blanks.extend((!given).then_some(number)),
                    (stored, _) => *cell = stored,
                }
            }
            if let Some(sweep) = &mut sweep {
                let (run, size) = (at.number..at.number + cells.len(), about.element.bytes() as usize);
                self.layers[buffer.index()].for_each_part(run, size, |page, part, shadow, bytes| {
                    touch(shadow, sweep, bytes, page.first + part.start, size)?;
                    page.note(part.clone(), &sweep.present().access, false);
                    for index in part.filter(|index| page.written >> index & 1 == 1) {
                        cells[page.first + index - at.number] = page.cells[index];
                        blanks.retain(|&number| number != page.first + index);
                    }
                    Ok(())
                })?;
            }
            self.blank = self.blank.or(blanks.first().map(|&number| (buffer, number)));
            Ok(())
        })
    }

    pub fn write(
        &mut self,
        buffer: Id<Buffer>,
        offset: i64,
        cells: &[Cell],
        sweep: &mut Sweep<'_>,
    ) -> Result<(), Trouble> {
        let size = self.global.plan.buffers[buffer].element.bytes() as usize;
        Self::for_each_run(self.global, buffer, offset, cells.len(), |at, _, range| {
            let cells = &cells[range];
            if let Some(journal) = &mut self.journal {
                journal.extend((at.number..).zip(cells).map(|(number, &cell)| (buffer, number, cell)));
            }
            self.layers[buffer.index()].for_each_part(
                at.number..at.number + cells.len(),
                size,
                |page, part, shadow, bytes| {
                    touch(shadow, sweep, bytes, page.first + part.start, size)?;
                    page.note(part.clone(), &sweep.present().access, true);
                    page.cells[part.clone()]
                        .copy_from_slice(&cells[page.first + part.start - at.number..][..part.len()]);
                    Ok(())
                },
            )
        })
    }

    /// Atomic additions never race, so they need no shadow. The cluster's own total starts from zero.
    pub fn add(
        &mut self,
        buffer: Id<Buffer>,
        offset: i64,
        access: &Access,
        mut add: impl FnMut(Cell) -> Cell,
    ) -> Result<(), Trouble> {
        Self::for_each_run(self.global, buffer, offset, 1, |at, _, _| {
            self.layers[buffer.index()].for_each_part(at.number..at.number + 1, 0, |page, part, _, _| {
                page.cells[part.start] = add(page.cells[part.start]);
                if let Some(journal) = &mut self.journal {
                    journal.push((buffer, at.number, page.cells[part.start]));
                }
                page.note(part, access, true);
                Ok(())
            })
        })
    }
}

/// `number` is the element at the first of `bytes`.
fn touch(
    shadow: &mut Shadow,
    sweep: &mut Sweep<'_>,
    bytes: Range<usize>,
    number: usize,
    size: usize,
) -> Result<(), Trouble> {
    let start = bytes.start;
    shadow
        .touch(sweep, bytes)
        .map_err(|clash| Trouble::Clash { number: number + (clash.byte - start) / size, gap: clash.gap })
}
