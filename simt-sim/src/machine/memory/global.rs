//! Global memory between clusters. Nothing orders two clusters of one launch, so they race wherever they meet.

use rustc_hash::FxHashMap;

use super::{Geometry, overlay::Pages};
use crate::{
    domain::{Cell, Domain, ZERO},
    ir::Id,
    machine::code::Pc,
    plan::{Buffer, Plan, Purpose},
    report::Spot,
};

/// Who touched an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toucher {
    pub launch: usize,
    pub cluster: i64,
    /// In the cluster.
    pub warp: usize,
    pub pc: Pc,
}

/// A place in [`Global::touchers`], plus one. 0 is nobody.
type Mark = u32;

pub struct Store {
    pub geometry: Geometry,
    /// By the elements' numbers. Empty for a buffer that nothing writes.
    pub cells: Vec<Cell>,
    writers: Vec<Mark>,
    /// Empty until a launch reads what it may write.
    readers: Vec<Mark>,
}

impl Store {
    #[inline]
    pub fn is_written(&self, number: usize) -> bool {
        self.writers.get(number).is_some_and(|&writer| writer != 0)
    }
}

/// Two clusters touch one element, and at least one writes it.
pub struct Meeting {
    pub spot: Spot,
    pub touchers: [Toucher; 2],
}

pub struct Global<'a> {
    pub plan: &'a Plan,
    pub stores: Vec<Store>,
    touchers: Vec<Toucher>,
}

impl<'a> Global<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let store = |buffer: &Buffer| {
            let geometry = Geometry::new(buffer);
            let size = if buffer.is_written() { geometry.size } else { 0 };
            Store { geometry, cells: vec![ZERO; size], writers: vec![0; size], readers: vec![] }
        };
        Self { plan, stores: plan.buffers.items().iter().map(store).collect(), touchers: vec![] }
    }

    pub fn writer(&self, buffer: Id<Buffer>, number: usize) -> Option<Toucher> {
        let mark = self.stores[buffer.index()].writers[number].checked_sub(1)?;
        Some(self.touchers[mark as usize])
    }

    pub fn spot(&self, buffer: Id<Buffer>, number: usize) -> Spot {
        self.plan.buffers[buffer].spot(&self.stores[buffer.index()].geometry.coordinates(number))
    }

    /// Takes in what one cluster did to one buffer. Its cells must have been adopted.
    pub fn merge(
        &mut self,
        domain: &mut impl Domain,
        launch: usize,
        cluster: i64,
        pages: &Pages,
    ) -> Result<(), Box<Meeting>> {
        let (buffer, store) = (&self.plan.buffers[pages.buffer], &mut self.stores[pages.buffer.index()]);
        // Launches are merged in order, so the marks above this one are the present launch's.
        let earlier = self.touchers.partition_point(|toucher| toucher.launch < launch) as Mark;
        let (mut marks, mut last) = (FxHashMap::default(), None);
        for touch in pages.touches() {
            let (number, toucher) = (touch.number, Toucher { launch, cluster, warp: touch.warp, pc: touch.pc });
            let mark = match last {
                Some((known, mark)) if known == toucher => mark,
                _ => *marks.entry((touch.warp, touch.pc)).or_insert_with(|| {
                    self.touchers.push(toucher);
                    self.touchers.len() as Mark
                }),
            };
            last = Some((toucher, mark));
            let reader = store.readers.get(number).filter(|_| touch.written.is_some());
            let rival = store.writers[number].max(reader.copied().unwrap_or(0));
            match touch.written {
                Some(part) if buffer.purpose == Purpose::Sum => {
                    store.cells[number] = domain.add(buffer.element, store.cells[number], part);
                    store.writers[number] = mark;
                }
                _ if rival > earlier => {
                    let touchers = [self.touchers[rival as usize - 1], toucher];
                    return Err(Box::new(Meeting { spot: self.spot(pages.buffer, number), touchers }));
                }
                Some(cell) => (store.cells[number], store.writers[number]) = (cell, mark),
                None => {
                    store.readers.resize(store.geometry.size, 0);
                    store.readers[number] = mark;
                }
            }
        }
        Ok(())
    }
}
