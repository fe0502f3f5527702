//! Register arrays, and arithmetic on them. An array is `float`s, or else `unsigned` words with its elements packed.

use itertools::Itertools;
use warpmap_layout::Element;
use warpmap_sim::internal::{Array, ExprId, Function, Id, Operand, Slice};

use super::{Printer, asm::fill, ptx::convert};

const PUT: &str = "\
template <int SHIFT, int BITS>
__device__ __forceinline__ void put(unsigned& word, unsigned value) {
  constexpr unsigned mask = ((1u << BITS) - 1) << SHIFT;
  word = (word & ~mask) | (value << SHIFT & mask);
}";

/// The C++ type of a register.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Float,
    Bits,
}

impl Class {
    fn of(element: Element) -> Self {
        if matches!(element, Element::F32 | Element::Tf32) { Self::Float } else { Self::Bits }
    }

    pub fn type_name(self) -> &'static str {
        if self == Self::Float { "float" } else { "unsigned" }
    }

    pub fn constraint(self) -> char {
        if self == Self::Float { 'f' } else { 'r' }
    }

    fn literal(self, bits: u32) -> String {
        match (self, f32::from_bits(bits)) {
            // Rust prints the shortest digits that give the same `f32` back.
            (Self::Float, number) if number.is_normal() || number == 0.0 => format!("{number:?}f"),
            (Self::Float, _) => format!("__uint_as_float({bits:#x}u)"),
            (Self::Bits, _) => format!("{bits:#x}u"),
        }
    }
}

/// Consecutive registers.
pub struct Words {
    pub pointer: String,
    pub count: usize,
    pub class: Class,
}

fn per_word(element: Element) -> usize {
    4 / element.bytes() as usize
}

impl Printer<'_> {
    pub(super) fn element(&self, slice: Slice) -> Element {
        self.program.arrays[slice.array].element
    }

    pub(super) fn bytes(&self, slice: Slice) -> usize {
        slice.len * self.element(slice).bytes() as usize
    }

    pub(super) fn words(&self, slice: Slice) -> Words {
        let element = self.element(slice);
        let pointer = format!("&{}[{}]", &self.names.arrays[slice.array], slice.start / per_word(element));
        Words { pointer, count: self.bytes(slice).div_ceil(4), class: Class::of(element) }
    }

    pub(super) fn whole(&self, array: Id<Array>) -> Words {
        self.words(Slice { array, start: 0, len: self.program.arrays[array].len })
    }

    pub(super) fn declare(&mut self, array: Id<Array>) {
        let Words { count, class, .. } = self.whole(array);
        // Writing part of a word reads the rest of it.
        let start = if per_word(self.program.arrays[array].element) > 1 { " = {}" } else { "" };
        self.line(format!("{} {}[{}]{start};", class.type_name(), &self.names.arrays[array], count.max(1)));
        self.body().arrays.push(array);
    }

    /// `count` elements of one word, from `place` on, in the lowest bits.
    pub(super) fn get(&self, array: Id<Array>, place: usize, count: usize) -> String {
        match self.field(array, place, count) {
            (word, _, 32) => word,
            (word, shift, bits) if shift + bits == 32 => format!("({word} >> {shift})"),
            (word, 0, bits) => format!("({word} & {:#x})", (1 << bits) - 1),
            (word, shift, bits) => format!("({word} >> {shift} & {:#x})", (1 << bits) - 1),
        }
    }

    /// The statement that sets `count` elements of one word to the lowest bits of `value`.
    pub(super) fn set(&mut self, array: Id<Array>, place: usize, count: usize, value: &str) -> String {
        match self.field(array, place, count) {
            (word, _, 32) => format!("{word} = {value};"),
            (word, shift, bits) => {
                self.library.define(PUT);
                format!("ptx::put<{shift}, {bits}>({word}, {value});")
            }
        }
    }

    /// The word, the lowest bit and the number of bits.
    fn field(&self, array: Id<Array>, place: usize, count: usize) -> (String, usize, usize) {
        let bits = self.program.arrays[array].element.bits() as usize;
        (format!("{}[{}]", &self.names.arrays[array], place * bits / 32), place * bits % 32, count * bits)
    }

    /// One element of an operand, and its type.
    fn operand(&mut self, operand: Operand, offset: usize, result: Element) -> (String, Element) {
        match operand {
            Operand::Registers(slice) => {
                (self.get(slice.array, slice.start + if slice.len == 1 { 0 } else { offset }, 1), self.element(slice))
            }
            Operand::Constant(bits) => (Class::of(result).literal(bits), result),
            Operand::Scalar(scalar) => (self.names.scalars[scalar].to_owned(), Element::F32),
            Operand::Index(index) => (format!("(unsigned)({})", self.index(index)), Element::S32),
        }
    }

    pub(super) fn compute(&mut self, function: Function, to: Slice, operands: &[Operand]) {
        let (element, mut offset, mut statements) = (self.element(to), 0, vec![]);
        while offset < to.len {
            let (value, count) = if function == Function::Convert {
                self.convert(to, operands[0], offset)
            } else {
                let values = operands.iter().map(|&operand| self.operand(operand, offset, element).0).collect_vec();
                (self.arithmetic(function, Class::of(element), &values), 1)
            };
            statements.push(self.set(to.array, to.start + offset, count, &value));
            offset += count;
        }
        self.lines(&statements);
    }

    pub(super) fn shuffle(&mut self, to: Slice, from: Slice, lane: ExprId) {
        let shuffle = |offset| {
            let (value, lane) = (self.get(from.array, from.start + offset, 1), self.index(lane));
            self.set(to.array, to.start + offset, 1, &format!("__shfl_sync(~0u, {value}, {lane})"))
        };
        let statements = (0..to.len).map(shuffle).collect_vec();
        self.lines(&statements);
    }

    fn lines(&mut self, statements: &[String]) {
        fill(statements.iter().map(String::as_str), 100).into_iter().for_each(|line| self.line(line));
    }

    /// As many elements from `offset` on as one instruction converts, and their number.
    fn convert(&mut self, to: Slice, from: Operand, offset: usize) -> (String, usize) {
        let element = self.element(to);
        let (word, fits) =
            (per_word(element), |count| (to.start + offset).is_multiple_of(count) && offset + count <= to.len);
        match from {
            Operand::Constant(bits) if word > 1 && fits(word) => {
                return (Class::Bits.literal(bits * if word == 2 { 0x1_0001 } else { 0x101_0101 }), word);
            }
            Operand::Registers(from) if self.element(from) == element && from.len == to.len => {
                let count = if fits(word) && (from.start + offset).is_multiple_of(word) { word } else { 1 };
                return (self.get(from.array, from.start + offset, count), count);
            }
            _ => {}
        }
        let (value, source) = self.operand(from, offset, element);
        if source == element || (source.is_integer() && element.is_integer()) {
            return (convert::exactly(source, element, value), 1);
        }
        let low = convert::widen(self.library, source, value);
        let high = (word > 1 && !element.is_integer() && fits(2)).then(|| {
            let (value, _) = self.operand(from, offset + 1, element);
            convert::widen(self.library, source, value)
        });
        let count = 1 + usize::from(high.is_some());
        (convert::round(self.library, element, low, high), count)
    }

    fn arithmetic(&mut self, function: Function, class: Class, values: &[String]) -> String {
        let [a, b, c] = [0, 1, 2].map(|place| values.get(place).map_or("", String::as_str));
        let name = match (function, class) {
            (Function::Select, _) => return format!("{a} != 0 ? {b} : {c}"),
            (Function::Equal, _) => return format!("{a} == {b}"),
            (Function::Less, Class::Float) => return format!("{a} < {b}"),
            (Function::Less, Class::Bits) => return format!("(int){a} < (int){b}"),
            (Function::Add, Class::Bits) => return format!("{a} + {b}"),
            (Function::Sub, Class::Bits) => return format!("{a} - {b}"),
            (Function::Mul, Class::Bits) => return format!("{a} * {b}"),
            (Function::Fma, Class::Bits) => return format!("{a} * {b} + {c}"),
            (Function::Max, Class::Bits) => return format!("max((int){a}, (int){b})"),
            (Function::Min, Class::Bits) => return format!("min((int){a}, (int){b})"),
            (Function::Abs, Class::Bits) => return format!("(int){a} < 0 ? 0u - {a} : {a}"),
            (Function::Convert, _) => "",
            // These intrinsics are never fused.
            (Function::Add, _) => "__fadd_rn",
            (Function::Sub, _) => "__fsub_rn",
            (Function::Mul, _) => "__fmul_rn",
            (Function::Div, _) => "__fdiv_rn",
            (Function::Fma, _) => "__fmaf_rn",
            (Function::Sqrt, _) => "__fsqrt_rn",
            (Function::Max, _) => "fmaxf",
            (Function::Min, _) => "fminf",
            (Function::Abs, _) => "fabsf",
            (Function::Rsqrt, _) => "rsqrtf",
            (Function::Exp, _) => "expf",
            (Function::Log, _) => "logf",
            (Function::Sin, _) => "sinf",
            (Function::Cos, _) => "cosf",
            (Function::Tanh, _) => "tanhf",
            (Function::Erf, _) => "erff",
            (Function::FastTanh, _) => return self.approximate("tanh", "", a),
            (Function::FastExp2, _) => return self.approximate("ex2", ".ftz", a),
            (Function::FastReciprocal, _) => return self.approximate("rcp", ".ftz", a),
        };
        format!("{name}({})", values.join(", "))
    }

    fn approximate(&mut self, opcode: &str, flush: &str, value: &str) -> String {
        self.library.define(&format!(
            "__device__ __forceinline__ float {opcode}_approx(float x) {{\n  \
               asm(\"{opcode}.approx{flush}.f32 %0, %0;\" : \"+f\"(x));\n  \
               return x;\n\
             }}"
        ));
        format!("ptx::{opcode}_approx({value})")
    }
}
