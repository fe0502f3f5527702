//! Cells that hold an element's bits.

use std::rc::Rc;

use float8::F8E4M3;
use half::{bf16, f16};
use warpmap_layout::Element;

use super::{Arithmetic, Call, Cell, Domain, ROWS, Run, ZERO, depth};
use crate::{
    ir::{Function, Site},
    lanes::{LaneMask, Lanes},
    plan::Plan,
};

/// The bits of the element nearest to `value`. Integers and `e4m3` saturate.
pub fn encode(element: Element, value: f64) -> u32 {
    match element {
        // `half` rounds an `f64` by its upper word alone, and so takes a value just past a tie for the tie.
        Element::F16 => f16::from_f32(value as f32).to_bits().into(),
        Element::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
        Element::E4m3 => F8E4M3::from_f64(value.clamp(-448.0, 448.0)).to_bits().into(),
        Element::S8 => (value.round_ties_even() as i8).cast_unsigned().into(),
        Element::S32 => (value.round_ties_even() as i32).cast_unsigned(),
        _ => (value as f32).to_bits(),
    }
}

/// The value of an element's bits. A `tf32` is read as it is stored, with all its bits.
pub fn decode(element: Element, bits: u32) -> f64 {
    match element {
        Element::F16 => f16::from_bits(bits as u16).into(),
        Element::Bf16 => bf16::from_bits(bits as u16).into(),
        Element::E4m3 => F8E4M3::from_bits(bits as u8).to_f64(),
        Element::S8 => (bits as i8).into(),
        Element::S32 => bits.cast_signed().into(),
        _ => f32::from_bits(bits).into(),
    }
}

/// A plan's inputs.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub plan: &'a Plan,
    /// Little-endian, one for each of the plan's buffers.
    pub buffers: &'a [Vec<u8>],
    pub scalars: &'a [f32],
}

impl Domain for Numbers<'_> {
    type Local<'a>
        = Numbers<'a>
    where
        Self: 'a;
    type Notes = ();

    fn local(&self) -> Numbers<'_> {
        *self
    }

    fn finish(&self, _: Numbers<'_>) {}

    fn adopt<'c>(&mut self, (): (), _: impl Iterator<Item = &'c mut Cell>) {}

    fn adopts_alike(_: Cell, _: Cell) -> bool {
        true
    }

    fn add(&mut self, element: Element, total: Cell, part: Cell) -> Cell {
        match element {
            Element::S32 => Cell::from((total as u32).wrapping_add(part as u32)),
            _ => (float(total) + float(part)).to_bits().into(),
        }
    }
}

/// One row for each step along K.
#[derive(Clone)]
pub struct Operand {
    values: Rc<[f32]>,
    width: usize,
    integer: bool,
}

impl Arithmetic for Numbers<'_> {
    type Operand = Operand;
    type Accumulator = Vec<Cell>;
    type Digest = std::convert::Infallible;

    fn constant(&mut self, _: Element, bits: u32) -> Cell {
        bits.into()
    }

    fn scalar(&mut self, index: usize) -> Cell {
        self.scalars[index].to_bits().into()
    }

    fn initial(&self, run: &Run<'_>, cells: &mut [Cell]) {
        let size = self.plan.buffers[run.buffer].element.bytes() as usize;
        let elements = self.buffers[run.buffer.index()][run.offset as usize * size..].chunks_exact(size);
        for (cell, bytes) in cells.iter_mut().zip(elements) {
            *cell = bytes.iter().rfold(0, |bits, &byte| bits << 8 | Cell::from(byte));
        }
    }

    fn compute(&mut self, call: &Call, operands: &[&Lanes<Cell>], _: LaneMask, result: &mut Lanes<Cell>) {
        let [a, b, c] = [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]);
        let (from, to) = (call.from, call.to);
        for (lane, result) in result.iter_mut().enumerate() {
            let bits = match call.function {
                Function::Convert if from.bytes() == to.bytes() && is_same_format(from, to) => a[lane] as u32,
                Function::Convert if to.is_integer() => encode(to, decode(from, a[lane] as u32)),
                Function::Convert => encode(to, f64::from(decode(from, a[lane] as u32) as f32)),
                function if to.is_integer() => on_integers(function, [a, b, c].map(|x| x[lane] as i32)).cast_unsigned(),
                function => on_floats(function, [a, b, c].map(|x| float(x[lane]))).to_bits(),
            };
            *result = bits.into();
        }
    }

    fn fuse(&mut self, [digest, ..]: [&Self::Digest; 3]) -> Option<Self::Digest> {
        match *digest {}
    }

    fn expand(&self, digest: Self::Digest) -> Lanes<Cell> {
        match digest {}
    }

    fn operand(&mut self, element: Element, cells: &[Cell]) -> Operand {
        let (depth, kept) = (depth(element), if element.bytes() == 4 { !0x1fff } else { !0 });
        let steps = (0..depth).flat_map(|step| cells[step..].iter().step_by(depth));
        let values = steps.map(|&cell| decode(element, cell as u32 & kept) as f32).collect();
        Operand { values, width: cells.len() / depth, integer: element.is_integer() }
    }

    fn hold(&mut self, columns: usize, cells: Option<Vec<Cell>>) -> Vec<Cell> {
        cells.unwrap_or_else(|| vec![ZERO; ROWS * columns])
    }

    /// PTX leaves the order and rounding of these sums open, so only exact ones match a GPU's bit for bit.
    fn multiply_add(&mut self, sums: &mut Vec<Cell>, a: &Operand, b: &Operand, _: Site) {
        let element = if a.integer { Element::S32 } else { Element::F32 };
        let mut products = [0.0_f32; 256];
        for (row, sums) in sums.chunks_exact_mut(b.width).enumerate() {
            let products = &mut products[..b.width];
            products.fill(0.0);
            for (left, right) in a.values.chunks_exact(ROWS).zip(b.values.chunks_exact(b.width)) {
                products.iter_mut().zip(right).for_each(|(product, right)| *product += left[row] * right);
            }
            for (sum, &product) in sums.iter_mut().zip(&*products) {
                let product = if a.integer { (product as i32).cast_unsigned() } else { product.to_bits() };
                *sum = self.add(element, *sum, product.into());
            }
        }
    }

    fn release(&self, sums: &Vec<Cell>) -> Vec<Cell> {
        sums.clone()
    }
}

fn float(cell: Cell) -> f32 {
    f32::from_bits(cell as u32)
}

fn is_same_format(from: Element, to: Element) -> bool {
    from == to || matches!((from, to), (Element::F32, Element::Tf32) | (Element::Tf32, Element::F32))
}

fn on_floats(function: Function, [a, b, c]: [f32; 3]) -> f32 {
    match function {
        Function::Convert => a,
        Function::Add => a + b,
        Function::Sub => a - b,
        Function::Mul => a * b,
        Function::Div => a / b,
        Function::Fma => a.mul_add(b, c),
        // To PTX, -0 is less than +0.
        Function::Max if a == b => f32::from_bits(a.to_bits() & b.to_bits()),
        Function::Min if a == b => f32::from_bits(a.to_bits() | b.to_bits()),
        Function::Max => a.max(b),
        Function::Min => a.min(b),
        Function::Less => f32::from(a < b),
        Function::Equal => f32::from(a == b),
        Function::Select if a != 0.0 => b,
        Function::Select => c,
        Function::Abs => a.abs(),
        Function::Sqrt => a.sqrt(),
        Function::Rsqrt => a.sqrt().recip(),
        Function::Exp => a.exp(),
        Function::Log => a.ln(),
        Function::Sin => a.sin(),
        Function::Cos => a.cos(),
        Function::Tanh | Function::FastTanh => a.tanh(),
        Function::Erf => libm::erff(a),
        Function::FastExp2 => a.exp2(),
        Function::FastReciprocal => a.recip(),
    }
}

fn on_integers(function: Function, [a, b, c]: [i32; 3]) -> i32 {
    match function {
        Function::Add => a.wrapping_add(b),
        Function::Sub => a.wrapping_sub(b),
        Function::Mul => a.wrapping_mul(b),
        Function::Fma => a.wrapping_mul(b).wrapping_add(c),
        Function::Max => a.max(b),
        Function::Min => a.min(b),
        Function::Less => i32::from(a < b),
        Function::Equal => i32::from(a == b),
        Function::Select if a != 0 => b,
        Function::Select => c,
        Function::Abs => a.wrapping_abs(),
        _ => unreachable!("the builder allows {function:?} on f32 alone"),
    }
}
