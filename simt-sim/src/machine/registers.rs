//! The registers of one warp.

use std::{ops::Range, rc::Rc};

use warpmap_layout::Element;

use super::{
    code::{Fused, Pc},
    isa::{self, Fragment},
};
use crate::{
    domain::{Arithmetic, Cell, ROWS, ZERO, depth},
    ir::WARP,
    lanes::{LaneMask, Lanes},
};

/// Why a register may not be used.
#[derive(Clone, Copy, Debug)]
pub enum Hazard {
    Unset(LaneMask),
    /// The `wgmma` at this place still has it.
    InFlight(Pc),
    /// `wgmma` is to use it, and no `wgmma.fence` has followed its last other use.
    Unfenced,
}

pub type Checked<T> = Result<T, (usize, Hazard)>;

#[derive(Clone, Copy)]
struct State<Digest> {
    set: LaneMask,
    /// The start of the [`Matrix`] that it is part of.
    matrix: Option<u32>,
    /// The number of `wgmma` fences before its last ordinary use.
    fences: u32,
    /// Only a register that is set in all lanes, and part of no matrix, has one.
    digest: Option<Digest>,
    /// Whether the digest is newer than the cells.
    stale: bool,
}

/// Registers in the form that tensor cores use, so that they are decoded once and not at each product.
enum Matrix<A: Arithmetic> {
    Operand(Fragment, Rc<A::Operand>),
    /// While this exists, the registers' own cells are stale.
    Accumulator(A::Accumulator),
}

struct Flight {
    registers: Range<usize>,
    accumulates: bool,
    group: u32,
    pc: Pc,
}

pub struct Registers<A: Arithmetic> {
    cells: Vec<Cell>,
    states: Vec<State<A::Digest>>,
    /// By their first register, each with its length.
    matrices: Vec<Option<(usize, Matrix<A>)>>,
    fences: u32,
    flights: Vec<Flight>,
    /// Room for one matrix, row by row.
    arranged: Vec<Cell>,
}

impl<A: Arithmetic> Registers<A> {
    pub fn new(count: usize) -> Self {
        let unset = State { set: LaneMask::NONE, matrix: None, fences: 0, digest: None, stale: false };
        let (cells, states) = (vec![ZERO; count * WARP], vec![unset; count]);
        Self { cells, states, matrices: vec![], fences: 0, flights: vec![], arranged: vec![] }
    }

    /// The cells, which mean something only after [`Registers::read`] or [`Registers::write`].
    #[inline]
    pub fn cells(&self) -> &[Lanes<Cell>] {
        self.cells.as_chunks().0
    }

    #[inline]
    pub fn read(&mut self, data: &A, range: Range<usize>, lanes: LaneMask) -> Checked<&[Lanes<Cell>]> {
        self.claim(data, range.clone(), false)?;
        self.check_set(range.clone(), lanes)?;
        Ok(&self.cells()[range])
    }

    /// The caller is to set `lanes`, and no others.
    #[inline]
    pub fn write(&mut self, data: &A, range: Range<usize>, lanes: LaneMask) -> Checked<&mut [Lanes<Cell>]> {
        self.claim(data, range.clone(), true)?;
        self.states[range.clone()].iter_mut().for_each(|state| state.set = state.set | lanes);
        Ok(&mut self.cells.as_chunks_mut().0[range])
    }

    /// Runs instructions in all lanes until one cannot be done on digests, and counts them.
    #[inline]
    pub fn fuse(&mut self, data: &mut A, run: impl Iterator<Item = Fused>) -> u32 {
        // With `wgmma` about, each use of a register has to be checked and noted.
        if self.fences > 0 || !self.flights.is_empty() {
            return 0;
        }
        let mut count = 0;
        for Fused { to, operands: [a, b, c] } in run {
            let (Some(a), Some(b), Some(c)) = (self.digest(data, a), self.digest(data, b), self.digest(data, c)) else {
                break;
            };
            let state = &mut self.states[to as usize];
            let (Some(digest), None) = (data.fuse([a, b, c]), state.matrix) else { break };
            (state.set, state.digest, state.stale) = (LaneMask::ALL, Some(digest), true);
            count += 1;
        }
        count
    }

    #[inline(always)]
    fn digest(&mut self, data: &mut A, register: u32) -> Option<A::Digest> {
        let state = &mut self.states[register as usize];
        if state.digest.is_none() && state.set.is_full() && state.matrix.is_none() {
            state.digest = data.digest(&self.cells.as_chunks().0[register as usize]);
        }
        state.digest
    }

    /// Drops a register's digest. Its cells are then up to date, unless it is part of a matrix.
    #[inline]
    fn undigest(&mut self, data: &A, register: usize) {
        let state = &mut self.states[register];
        if let Some(digest) = state.digest.take()
            && std::mem::take(&mut state.stale)
        {
            self.cells.as_chunks_mut().0[register] = data.expand(digest);
        }
    }

    pub fn forget(&mut self, data: &A, range: Range<usize>, lanes: LaneMask) -> Checked<()> {
        self.claim(data, range.clone(), true)?;
        self.states[range].iter_mut().for_each(|state| state.set = state.set & !lanes);
        Ok(())
    }

    #[inline]
    fn check_set(&self, mut range: Range<usize>, lanes: LaneMask) -> Checked<()> {
        let unset = range.find(|&register| !self.states[register].set.covers(lanes));
        unset.map_or(Ok(()), |register| Err((register, Hazard::Unset(lanes & !self.states[register].set))))
    }

    #[inline]
    fn check_grounded(&self, range: &Range<usize>, may_share: impl Fn(&Flight) -> bool) -> Checked<()> {
        let overlaps = |flight: &&Flight| flight.registers.start < range.end && range.start < flight.registers.end;
        match self.flights.iter().filter(overlaps).find(|flight| !may_share(flight)) {
            Some(flight) => Err((range.start.max(flight.registers.start), Hazard::InFlight(flight.pc))),
            None => Ok(()),
        }
    }

    /// Readies registers for an ordinary instruction.
    #[inline]
    fn claim(&mut self, data: &A, range: Range<usize>, writes: bool) -> Checked<()> {
        self.check_grounded(&range, |_| false)?;
        for register in range {
            self.states[register].fences = self.fences;
            self.undigest(data, register);
            if let Some(start) = self.states[register].matrix {
                self.dissolve(data, start as usize, writes);
            }
        }
        Ok(())
    }

    /// Brings a matrix's cells up to date. An operand's are, so it is dropped only if `always`.
    fn dissolve(&mut self, data: &A, start: usize, always: bool) {
        let stale = |(_, matrix): &mut (usize, Matrix<A>)| always || matches!(matrix, Matrix::Accumulator(_));
        let Some((len, matrix)) = self.matrices[start].take_if(stale) else { return };
        self.states[start..start + len].iter_mut().for_each(|state| state.matrix = None);
        if let Matrix::Accumulator(sums) = matrix {
            let sums = data.release(&sums);
            for (index, register) in self.cells.as_chunks_mut::<WARP>().0[start..start + len].iter_mut().enumerate() {
                *register = accumulator_register(&sums, index);
            }
        }
    }

    /// Checks that the whole warp has set `range`, and arranges it row by row.
    #[inline(always)]
    fn arrange(
        &mut self,
        range: Range<usize>,
        fragment: Fragment,
        element: Element,
        columns: usize,
    ) -> Checked<&[Cell]> {
        self.check_set(range.clone(), LaneMask::ALL)?;
        let size = range.len() * WARP;
        self.arranged.resize(size.max(self.arranged.len()), ZERO);
        let matrix = &mut self.arranged[..size];
        let place = |(row, column): (usize, usize)| row * columns + column;
        for (index, register) in self.cells.as_chunks::<WARP>().0[range].iter().enumerate() {
            // A place is the sum of one part for the register and one for the lane.
            let part = &mut matrix[place(fragment.locate(element, 0, index))..];
            let part = &mut part[..=place(fragment.locate(element, WARP - 1, 0))];
            for (lane, &cell) in register.iter().enumerate() {
                part[place(fragment.locate(element, lane, 0))] = cell;
            }
        }
        Ok(matrix)
    }

    fn vacate(&mut self, data: &A, range: Range<usize>) {
        self.matrices.resize_with(self.states.len(), || None);
        for register in range {
            self.undigest(data, register);
            if let Some(start) = self.states[register].matrix {
                self.dissolve(data, start as usize, true);
            }
        }
    }

    fn install(&mut self, range: Range<usize>, matrix: Matrix<A>) {
        let start = Some(range.start as u32);
        self.states[range.clone()].iter_mut().for_each(|state| (state.matrix, state.set) = (start, LaneMask::ALL));
        self.matrices[range.start] = Some((range.len(), matrix));
    }

    #[inline]
    pub fn operand(
        &mut self,
        data: &mut A,
        range: Range<usize>,
        fragment: Fragment,
        element: Element,
    ) -> Checked<Rc<A::Operand>> {
        if let Some(Some((_, Matrix::Operand(kept, operand)))) = self.matrices.get(range.start)
            && *kept == fragment
        {
            return Ok(operand.clone());
        }
        self.decode(data, range, fragment, element)
    }

    fn decode(
        &mut self,
        data: &mut A,
        range: Range<usize>,
        fragment: Fragment,
        element: Element,
    ) -> Checked<Rc<A::Operand>> {
        self.vacate(data, range.clone());
        let operand = Rc::new(isa::by_size(
            element,
            #[inline(always)]
            |sized| {
                let cells = match fragment {
                    Fragment::A => self.arrange(range.clone(), Fragment::A, sized, depth(sized))?,
                    _ => self.arrange(range.clone(), Fragment::B, sized, depth(sized))?,
                };
                Ok(data.operand(element, cells))
            },
        )?);
        self.install(range, Matrix::Operand(fragment, operand.clone()));
        Ok(operand)
    }

    /// Hands `update` the registers as an accumulator, which starts from zero unless it `keeps` their values.
    #[inline]
    pub fn accumulate(
        &mut self,
        data: &mut A,
        range: Range<usize>,
        keeps: bool,
        update: impl FnOnce(&mut A, &mut A::Accumulator),
    ) -> Checked<()> {
        let columns = range.len() * WARP / ROWS;
        if let Some(Some((len, Matrix::Accumulator(sums)))) = self.matrices.get_mut(range.start)
            && *len == range.len()
        {
            if !keeps {
                *sums = data.hold(columns, None);
            }
            update(data, sums);
            return Ok(());
        }
        self.vacate(data, range.clone());
        let cells =
            keeps.then(|| self.arrange(range.clone(), Fragment::Accumulator, Element::F32, columns).map(<[_]>::to_vec));
        let mut sums = data.hold(columns, cells.transpose()?);
        update(data, &mut sums);
        self.install(range, Matrix::Accumulator(sums));
        Ok(())
    }

    /// Notes that `mma.sync` uses `range`, which to `wgmma` is an ordinary use.
    #[inline]
    pub fn use_in_step(&mut self, range: Range<usize>) -> Checked<()> {
        if self.fences > 0 {
            self.check_grounded(&range, |_| false)?;
            self.states[range].iter_mut().for_each(|state| state.fences = self.fences);
        }
        Ok(())
    }

    pub fn fence(&mut self) {
        self.fences += 1;
    }

    /// Gives `range` to a `wgmma` of `group`. Only those of one shape may chain on an accumulator.
    pub fn take_off(&mut self, range: Range<usize>, accumulates: bool, group: u32, pc: Pc) -> Checked<()> {
        let same = |flight: &Flight| flight.registers == range && flight.accumulates == accumulates;
        self.check_grounded(&range, same)?;
        if let Some(flight) = self.flights.iter_mut().find(|flight| same(flight)) {
            (flight.group, flight.pc) = (group, pc);
            return Ok(());
        }
        if let Some(register) = range.clone().find(|&register| self.states[register].fences == self.fences) {
            return Err((register, Hazard::Unfenced));
        }
        self.flights.push(Flight { registers: range, accumulates, group, pc });
        Ok(())
    }

    /// The groups of `wgmma` up to `group` are complete.
    pub fn land(&mut self, group: u32) {
        self.flights.retain(|flight| flight.group > group);
    }

    /// The present values of `range`, with no checks and no effect.
    pub fn peek(&self, data: &A, range: Range<usize>) -> Vec<Lanes<Cell>> {
        match self.matrices.get(range.start) {
            Some(Some((len, Matrix::Accumulator(sums)))) if *len == range.len() => {
                let sums = data.release(sums);
                (0..*len).map(|index| accumulator_register(&sums, index)).collect()
            }
            _ => self.cells()[range].to_vec(),
        }
    }
}

fn accumulator_register(sums: &[Cell], index: usize) -> Lanes<Cell> {
    let columns = sums.len() / ROWS;
    std::array::from_fn(|lane| {
        let (row, column) = Fragment::Accumulator.locate(Element::F32, lane, index);
        sums[row * columns + column]
    })
}
