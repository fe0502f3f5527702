//! Global memory as running clusters see it: what earlier launches left, under their own writes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpmap_machine::{Counters, LaneMask, Lanes, Part, Pc, Place};

use super::{
    geometry::Located,
    global::{Global, Writer, Writes, address},
    layer::Layer,
    store::PAGE,
};
use crate::{
    domain::{Arithmetic, Cell, Run, ZERO},
    ir::Id,
    plan::{Buffer, Purpose},
};

/// An offset that is no element of its buffer.
#[derive(Clone, Copy, Debug)]
pub struct Outside(pub i64);

/// The first warp to arrive at a last arriver's counter, with which the others are compared.
pub struct FirstArrival {
    pub pc: Pc,
    pub place: Place,
    /// Of each index that the body captures: its lanes, and those of them that have no value.
    pub values: Vec<(Lanes<i64>, LaneMask)>,
}

pub struct Overlay<'a> {
    pub global: &'a Global<'a>,
    layers: Vec<Layer>,
    writers: Vec<Writer>,
    writer_places: FxHashMap<Writer, u32>,
    /// The place of the instruction that is writing.
    writer: u32,
    /// The machine's record of who touched what.
    pub shadow: warpmap_machine::Global,
    pub counters: Counters,
    /// By the counter's address.
    pub first_arrivals: FxHashMap<u64, FirstArrival>,
    /// What the present instruction has touched, for the machine to check.
    pub parts: Vec<Part>,
    /// The first element that it read before anything wrote it, and the lanes that did.
    pub blank: Option<(Id<Buffer>, usize, LaneMask)>,
    /// What was written since it was last emptied, while a path is being recorded.
    pub journal: Option<Vec<(Id<Buffer>, usize, Cell)>>,
}

impl<'a> Overlay<'a> {
    pub fn new(global: &'a Global<'a>) -> Self {
        Self {
            global,
            layers: global.stores.iter().map(|_| Layer::default()).collect(),
            writers: vec![],
            writer_places: FxHashMap::default(),
            writer: 0,
            shadow: warpmap_machine::Global::default(),
            counters: Counters::default(),
            first_arrivals: FxHashMap::default(),
            parts: vec![],
            blank: None,
            journal: None,
        }
    }

    /// All that was written. The cells of each span are all `alike`.
    pub fn writes(&self, alike: impl Fn(Cell, Cell) -> bool + Copy) -> Writes {
        let mut spans = vec![];
        for ((buffer, _), layer) in self.global.plan.buffers.entries().zip(&self.layers) {
            layer.cut(buffer, alike, &mut spans);
        }
        Writes { spans, writers: self.writers.clone() }
    }

    /// Starts an instruction that writes.
    pub fn begin_writing(&mut self, writer: Writer) {
        self.parts.clear();
        self.writer = *self.writer_places.entry(writer).or_insert_with(|| {
            self.writers.push(writer);
            self.writers.len() as u32 - 1
        });
    }

    /// Cuts `count` elements from `offset` into runs along one axis, each with its range among those elements.
    #[inline]
    fn for_each_run(
        global: &Global<'_>,
        buffer: Id<Buffer>,
        offset: i64,
        count: usize,
        mut visit: impl FnMut(&Located, i64, Range<usize>),
    ) -> Result<(), Outside> {
        let mut done = 0;
        while done < count {
            let offset = offset.saturating_add(done as i64);
            let located = global.stores[buffer.index()].geometry.locate(offset).ok_or(Outside(offset))?;
            let end = count.min(done + located.run);
            visit(&located, offset, done..end);
            done = end;
        }
        Ok(())
    }

    #[inline]
    fn note_part(&mut self, lanes: LaneMask, buffer: Id<Buffer>, number: usize, count: usize) {
        let [start, end] = [number, number + count].map(|number| address(self.global.plan, buffer, number));
        self.parts.push(Part { lanes, bytes: start..end });
    }

    /// `lanes` read elements from `offset` on. Unless this launch `may_write` them, nothing races there.
    #[inline]
    pub fn read(
        &mut self,
        data: &impl Arithmetic,
        lanes: LaneMask,
        (buffer, may_write): (Id<Buffer>, bool),
        offset: i64,
        cells: &mut [Cell],
    ) -> Result<(), Outside> {
        let store = &self.global.stores[buffer.index()];
        let about = &self.global.plan.buffers[buffer];
        Self::for_each_run(self.global, buffer, offset, cells.len(), |at, offset, range| {
            let cells = &mut cells[range];
            let is_given = about.is_given();
            if is_given {
                data.initial(&Run { buffer, offset, coordinates: &at.coordinates, axis: at.axis }, cells);
            }
            if store.is_input() {
                return;
            }
            if may_write {
                self.note_part(lanes, buffer, at.number, cells.len());
            }
            if !may_write && store.read_written(at.number, cells).is_some() {
                return;
            }
            for (number, cell) in (at.number..).zip(cells) {
                let own = if may_write { self.layers[buffer.index()].get(number) } else { None };
                let (stored, writer) = store.get(number);
                match own.or((writer != 0 || about.purpose == Purpose::Sum).then_some(stored)) {
                    Some(written) => *cell = written,
                    None if is_given => {}
                    None => self.blank = self.blank.or(Some((buffer, number, lanes))),
                }
            }
        })
    }

    /// `lanes` write elements from `offset` on.
    #[inline]
    pub fn write(&mut self, lanes: LaneMask, buffer: Id<Buffer>, offset: i64, cells: &[Cell]) -> Result<(), Outside> {
        Self::for_each_run(self.global, buffer, offset, cells.len(), |at, _, range| {
            let mut cells = &cells[range];
            self.note_part(lanes, buffer, at.number, cells.len());
            if let Some(journal) = &mut self.journal {
                journal.extend((at.number..).zip(cells).map(|(number, &cell)| (buffer, number, cell)));
            }
            let mut number = at.number;
            while !cells.is_empty() {
                let (part, rest) = cells.split_at(cells.len().min(PAGE - number % PAGE));
                self.layers[buffer.index()].write(number, part, self.writer);
                number += part.len();
                cells = rest;
            }
        })
    }

    /// Atomic additions never race, so the machine need not hear of them. This view's own total starts from zero.
    pub fn add(&mut self, buffer: Id<Buffer>, offset: i64, mut add: impl FnMut(Cell) -> Cell) -> Result<(), Outside> {
        Self::for_each_run(self.global, buffer, offset, 1, |at, _, _| {
            let layer = &mut self.layers[buffer.index()];
            let total = add(layer.get(at.number).unwrap_or(ZERO));
            layer.write(at.number, &[total], self.writer);
            if let Some(journal) = &mut self.journal {
                journal.push((buffer, at.number, total));
            }
        })
    }
}
