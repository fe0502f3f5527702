//! One block's shared memory.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpmap_layout::Element;

use crate::{
    domain::{CORE_ROWS, Cell, Core, Progression, ZERO},
    ir::{Id, Tile},
};

/// The bytes of the widest access, which no access straddles.
pub const CHUNK: usize = 16;
/// Stands for a chunk whose cells are kept one by one.
const LISTED: Progression = Progression { first: ZERO, step: 1 << 63 };

/// For each 8 rows of an operand, the addresses of the rows of its two core matrices.
pub type Rows = Rc<[[[u32; CORE_ROWS]; 2]]>;
/// By the descriptor, whether it is transposed, the tile within which they all lie, and their number.
pub type OperandRows = FxHashMap<(u64, bool, Id<Tile>, usize), Rows>;

/// The arena as elements of one size.
#[derive(Default)]
struct Plane {
    chunks: Vec<Progression>,
    /// Up to date only in the chunks that are [`LISTED`], and only as long as those need.
    cells: Vec<Cell>,
}

impl Plane {
    /// Goes over to keeping the `count` cells of a chunk one by one.
    #[inline(never)]
    fn list(&mut self, chunk: usize, count: usize, cells: Progression) {
        if self.cells.len() <= chunk * count {
            self.cells.resize(((chunk + 1).next_power_of_two()).min(self.chunks.len()) * count, ZERO);
        }
        self.chunks[chunk] = LISTED;
        cells.fill(&mut self.cells[chunk * count..][..count]);
    }
}

/// A byte-addressed arena. Reading bytes as another type than was written is a fault, which the machine finds, so each
/// size of element can keep its cells in a plane of its own.
pub struct Shared {
    planes: [Plane; 3],
    /// Whether a chunk may be kept as a progression.
    packs: bool,
    /// The bytes and cells written since it was last emptied, while a path is being recorded. Nothing is packed then.
    pub journal: Option<Vec<(usize, Cell)>>,
}

/// The plane of `element`, which is also the log of its size.
#[inline(always)]
fn plane_of(element: Element) -> usize {
    element.bytes().trailing_zeros() as usize
}

impl Shared {
    pub fn new(bytes: usize, elements: impl Iterator<Item = Element>, packs: bool) -> Self {
        let (mut planes, count): ([Plane; 3], _) = (Default::default(), bytes.div_ceil(CHUNK));
        for plane in elements.map(plane_of) {
            planes[plane].chunks.resize(count, Progression::ZEROS);
        }
        Self { planes, packs, journal: None }
    }

    /// Reads within one chunk.
    #[inline(always)]
    pub fn read(&self, element: Element, byte: usize, to: &mut [Cell]) {
        let shift = plane_of(element);
        match self.planes[shift].chunks[byte / CHUNK] {
            chunk if chunk.step == LISTED.step => {
                copy_cells(to, &self.planes[shift].cells[byte >> shift..][..to.len()])
            }
            chunk => chunk.skip((byte % CHUNK) >> shift).fill(to),
        }
    }

    /// The core matrix whose rows are the chunks at `bytes`, if they are packed and evenly spaced.
    #[inline(always)]
    pub fn core(&self, element: Element, bytes: &[u32; CORE_ROWS]) -> Option<Core> {
        let chunks = &self.planes[plane_of(element)].chunks[..];
        Core::of(|row| chunks[bytes[row] as usize / CHUNK]).filter(|core| self.packs && core.along != LISTED.step)
    }

    /// Writes within one chunk.
    #[inline(always)]
    pub fn write(&mut self, element: Element, byte: usize, cells: &[Cell]) {
        let shift = plane_of(element);
        let plane = &mut self.planes[shift];
        let (chunk, count) = (byte / CHUNK, CHUNK >> shift);
        if cells.len() == count
            && self.packs
            && let Some(cells) = Progression::of(cells.iter().copied()).filter(|cells| cells.step != LISTED.step)
        {
            plane.chunks[chunk] = cells;
            return;
        }
        if plane.chunks[chunk].step != LISTED.step {
            plane.list(chunk, count, plane.chunks[chunk]);
        }
        copy_cells(&mut plane.cells[byte >> shift..], cells);
        if let Some(journal) = &mut self.journal {
            note(journal, byte, 1 << shift, cells);
        }
    }

    /// Writes the whole chunk at each byte, with the next cells of one progression.
    #[inline(always)]
    pub fn write_row(&mut self, element: Element, bytes: impl Iterator<Item = usize>, cells: Progression) {
        let count = CHUNK >> plane_of(element);
        let row = bytes.scan(cells, |next, byte| Some((byte, std::mem::replace(next, next.skip(count)))));
        if cells.step == LISTED.step {
            return self.write_chunks(element, row);
        }
        let chunks = &mut self.planes[plane_of(element)].chunks[..];
        row.for_each(|(byte, cells)| chunks[byte / CHUNK] = cells);
    }

    /// Writes the whole chunk at each byte, with the first cells of its progression.
    #[inline(always)]
    pub fn write_chunks(&mut self, element: Element, chunks: impl Iterator<Item = (usize, Progression)>) {
        debug_assert!(self.packs);
        let shift = plane_of(element);
        let plane = &mut self.planes[shift];
        for (byte, cells) in chunks {
            match cells.step == LISTED.step {
                true => plane.list(byte / CHUNK, CHUNK >> shift, cells),
                false => plane.chunks[byte / CHUNK] = cells,
            }
        }
    }
}

/// `copy_from_slice`, without a call for the usual lengths of one lane's access.
#[inline(always)]
fn copy_cells(to: &mut [Cell], from: &[Cell]) {
    match from.len() {
        1 => to[0] = from[0],
        4 => to[..4].copy_from_slice(from),
        8 => to[..8].copy_from_slice(from),
        len => to[..len].copy_from_slice(from),
    }
}

#[cold]
fn note(journal: &mut Vec<(usize, Cell)>, byte: usize, size: usize, cells: &[Cell]) {
    journal.extend((byte..).step_by(size).zip(cells.iter().copied()));
}
