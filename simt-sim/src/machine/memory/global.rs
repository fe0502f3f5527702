//! Global memory between clusters. Nothing orders two clusters of one launch, so they race wherever they meet.

use rustc_hash::FxHashMap;

use super::{
    Geometry, PAGE, Span,
    store::{Mark, Store},
};
use crate::{
    domain::Domain,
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
        let store = |buffer: &Buffer| Store::new(Geometry::new(buffer), buffer.is_written());
        Self { plan, stores: plan.buffers.items().iter().map(store).collect(), touchers: vec![] }
    }

    pub fn writer(&self, buffer: Id<Buffer>, number: usize) -> Option<Toucher> {
        let mark = self.stores[buffer.index()].get(number).1.checked_sub(1)?;
        Some(self.touchers[mark as usize])
    }

    pub fn spot(&self, buffer: Id<Buffer>, number: usize) -> Spot {
        self.plan.buffers[buffer].spot(&self.stores[buffer.index()].geometry.coordinates(number))
    }

    /// Takes in what one cluster did. Its cells must have been adopted.
    pub fn merge(
        &mut self,
        domain: &mut impl Domain,
        launch: usize,
        cluster: i64,
        spans: &[Span],
    ) -> Result<(), Box<Meeting>> {
        // Launches are merged in order, so the marks above this one are the present launch's.
        let earlier = self.touchers.partition_point(|toucher| toucher.launch < launch) as Mark;
        let mut marks = FxHashMap::default();
        for span in spans {
            let (buffer, store) = (&self.plan.buffers[span.buffer], &mut self.stores[span.buffer.index()]);
            let toucher = Toucher { launch, cluster, warp: span.warp.into(), pc: span.pc };
            let mark = *marks.entry((span.warp, span.pc)).or_insert_with(|| {
                self.touchers.push(toucher);
                self.touchers.len() as Mark
            });
            if span.writes
                && span.numbers().len() == PAGE
                && buffer.purpose != Purpose::Sum
                && store.rest_of_page(span.numbers().start).is_some_and(|(_, writer)| writer <= earlier)
                && store.readers.is_empty()
            {
                store.set_page(span.numbers().start, span.cells, mark);
                continue;
            }
            for (index, number) in span.numbers().enumerate() {
                let (old, writer) = store.get(number);
                let reader = store.readers.get(number).filter(|_| span.writes);
                let rival = writer.max(reader.copied().unwrap_or(0));
                match span.writes.then(|| span.cells.at(index)) {
                    Some(part) if buffer.purpose == Purpose::Sum => {
                        store.set(number, domain.add(buffer.element, old, part), mark);
                    }
                    _ if rival > earlier => {
                        let touchers = [self.touchers[rival as usize - 1], toucher];
                        return Err(Box::new(Meeting { spot: self.spot(span.buffer, number), touchers }));
                    }
                    Some(cell) => store.set(number, cell, mark),
                    None => {
                        store.readers.resize(store.geometry.size, 0);
                        store.readers[number] = mark;
                    }
                }
            }
        }
        Ok(())
    }
}
