//! What running clusters have written to one buffer, a page at a time.

use rustc_hash::FxHashMap;

use super::{global::Span, store::PAGE};
use crate::{
    domain::{Cell, Progression, ZERO},
    ir::Id,
    plan::Buffer,
};

/// The elements of a page, one by one.
struct Listed {
    cells: [Cell; PAGE],
    /// Places in the overlay's list of writers.
    writers: [u32; PAGE],
    /// A bit for each element.
    written: u32,
}

impl Listed {
    const BLANK: Self = Self { cells: [ZERO; PAGE], writers: [0; PAGE], written: 0 };

    fn even(cells: Progression, writer: u32) -> Self {
        Self { cells: std::array::from_fn(|index| cells.at(index)), writers: [writer; PAGE], written: u32::MAX }
    }

    /// Cuts what was written into spans. The cells of each are all `alike`.
    fn spans(&self, buffer: Id<Buffer>, page: usize, alike: impl Fn(Cell, Cell) -> bool) -> impl Iterator<Item = Span> {
        let mut rest = self.written;
        std::iter::from_fn(move || {
            let start = Some(rest.trailing_zeros() as usize).filter(|&start| start < PAGE)?;
            let first = self.cells[start];
            let writer = self.writers[start];
            let cells = Progression { first, step: self.cells[(start + 1) % PAGE].wrapping_sub(first) };
            let limit = start + (self.written >> start).trailing_ones() as usize;
            let goes_on = |index: usize| {
                let cell = self.cells[index];
                self.writers[index] == writer && cell == cells.at(index - start) && alike(first, cell)
            };
            let end = (start + 1..limit).find(|&index| !goes_on(index)).unwrap_or(limit);
            rest &= u32::MAX.unbounded_shl(end as u32);
            Some(Span { buffer, numbers: (page + start) as u32..(page + end) as u32, cells, writer })
        })
    }
}

#[derive(Clone, Copy)]
enum Page {
    Blank,
    /// Written whole by one instruction, with evenly spaced cells. This takes a tenth of the room.
    Even {
        cells: Progression,
        writer: u32,
    },
    /// A place in [`Layer::listed`].
    Listed(usize),
}

#[derive(Default)]
pub struct Layer {
    /// Each with the number of its first element.
    pages: Vec<(usize, Page)>,
    places: FxHashMap<usize, usize>,
    /// The place of the page that was last written.
    last: usize,
    listed: Vec<Listed>,
}

impl Layer {
    #[inline]
    pub fn get(&self, number: usize) -> Option<Cell> {
        let within = number % PAGE;
        match self.pages[*self.places.get(&(number - within))?].1 {
            Page::Blank => None,
            Page::Even { cells, .. } => Some(cells.at(within)),
            Page::Listed(place) => {
                let page = &self.listed[place];
                (page.written >> within & 1 == 1).then_some(page.cells[within])
            }
        }
    }

    /// Writes within one page, from the element of this number on.
    #[inline]
    pub fn write(&mut self, number: usize, cells: &[Cell], writer: u32) {
        let start = number % PAGE;
        self.turn_to(number - start);
        let page = &mut self.pages[self.last].1;
        let place = match *page {
            Page::Listed(place) => place,
            _ if cells.len() == PAGE
                && let Some(cells) = Progression::of(cells.iter().copied()) =>
            {
                *page = Page::Even { cells, writer };
                return;
            }
            _ => self.list_last(),
        };
        let page = &mut self.listed[place];
        page.cells[start..][..cells.len()].copy_from_slice(cells);
        page.writers[start..][..cells.len()].fill(writer);
        page.written |= (u32::MAX >> (PAGE - cells.len())) << start;
    }

    #[inline]
    fn turn_to(&mut self, first: usize) {
        if self.pages.get(self.last).is_none_or(|&(last, _)| last != first) {
            self.last = *self.places.entry(first).or_insert_with(|| {
                self.pages.push((first, Page::Blank));
                self.pages.len() - 1
            });
        }
    }

    /// Goes over to keeping the last page's elements one by one, and gives their place.
    fn list_last(&mut self) -> usize {
        let place = self.listed.len();
        self.listed.push(match std::mem::replace(&mut self.pages[self.last].1, Page::Listed(place)) {
            Page::Even { cells, writer } => Listed::even(cells, writer),
            _ => Listed::BLANK,
        });
        place
    }

    /// Adds all that was written to `spans`. The cells of each are all `alike`.
    pub fn cut(&self, buffer: Id<Buffer>, alike: impl Fn(Cell, Cell) -> bool + Copy, spans: &mut Vec<Span>) {
        for &(first, page) in &self.pages {
            match page {
                Page::Blank => {}
                Page::Even { cells, writer } if (1..PAGE).all(|index| alike(cells.first, cells.at(index))) => {
                    spans.push(Span { buffer, numbers: first as u32..(first + PAGE) as u32, cells, writer })
                }
                Page::Even { cells, writer } => spans.extend(Listed::even(cells, writer).spans(buffer, first, alike)),
                Page::Listed(place) => spans.extend(self.listed[place].spans(buffer, first, alike)),
            }
        }
    }
}
