//! Data in registers, and arithmetic on it.

use warpmap_layout::Element;

use super::{Builder, IntoIndex};
use crate::{
    domain::encode,
    ir::{Array, Function, Op, Operand, Slice},
    math::{self, Apply, Argument},
};

/// More elements than a thread has room for.
const MAX_LEN: i64 = 4096;

/// Some elements in each thread's registers.
///
/// The operators `+ - * /` and the methods of [`Math`](crate::Math) work element by element and give new registers; an
/// operand of one element is repeated. They compute in `f32`, or in `s32` if all their registers hold integers.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'k> {
    pub(super) builder: &'k Builder,
    pub(super) slice: Slice,
    pub(super) element: Element,
}

impl Builder {
    /// Declares `count` elements in each thread. They hold nothing yet, and last to the end of the loop or branch.
    #[track_caller]
    pub fn registers(&self, name: &str, element: Element, count: i64) -> Registers<'_> {
        self.require((1..=MAX_LEN).contains(&count), || {
            format!("`{name}` must have 1 to {MAX_LEN} elements, not {count}")
        });
        let len = count.clamp(1, MAX_LEN) as usize;
        let array = {
            let state = &mut *self.state();
            state.array_scopes.push(state.scope());
            state.program.arrays.push(Array { name: name.to_owned(), element, len })
        };
        self.emit(Op::Declare(array));
        Registers { builder: self, slice: Slice { array, start: 0, len }, element }
    }
}

impl<'k> Registers<'k> {
    /// The number of elements in each thread.
    pub fn count(self) -> i64 {
        self.slice.len as i64
    }

    /// Their type.
    pub fn element(self) -> Element {
        self.element
    }

    /// The `count` elements from `start` on. They are the same registers, not a copy.
    #[track_caller]
    pub fn slice(self, start: i64, count: i64) -> Self {
        let inside = start >= 0 && count > 0 && count <= self.count() - start;
        if !self
            .builder
            .require(inside, || format!("{count} elements from {start} on are not among {} registers", self.count()))
        {
            return self;
        }
        Self { slice: Slice { start: self.slice.start + start as usize, len: count as usize, ..self.slice }, ..self }
    }

    /// Piece number `index`, when they are cut into pieces of `count` elements.
    #[track_caller]
    pub fn chunk(self, count: i64, index: i64) -> Self {
        self.slice(index.saturating_mul(count), count)
    }

    /// One element.
    #[track_caller]
    pub fn at(self, index: i64) -> Self {
        self.slice(index, 1)
    }

    /// Overwrites them with a number, or with other registers converted to their type.
    #[track_caller]
    pub fn set(self, value: impl Into<Argument<Self>>) {
        self.compute(Function::Convert, [self.operand(value.into(), None)]);
    }

    /// `self += a * b`, rounded once and in place. They must be `f32` or `s32`.
    #[track_caller]
    pub fn add_product(self, a: Self, b: Self) {
        let (element, [a, b]) = (self.element, [a, b].map(Argument::Value));
        if self
            .builder
            .require(matches!(element, Element::F32 | Element::S32), || format!("sums are f32 or s32, not {element}"))
        {
            self.compute(
                Function::Fma,
                [self.operand(a, Some(element)), self.operand(b, Some(element)), Operand::Registers(self.slice)],
            );
        }
    }

    /// The values in another type, rounded to nearest even. Integers and `e4m3` saturate.
    #[track_caller]
    pub fn convert(self, element: Element) -> Self {
        if element == self.element {
            return self;
        }
        let converted = self.builder.registers(&format!("as_{element}"), element, self.count());
        converted.set(self);
        converted
    }

    /// The values that lane `lane` of the warp has. All 32 lanes must take part.
    #[track_caller]
    pub fn shuffle(self, lane: impl IntoIndex<'k>) -> Self {
        let from =
            if self.element.bytes() == 4 { self } else { self.convert(Self::working_type(self.element.is_integer())) };
        let to = self.builder.registers("shuffled", from.element, self.count());
        self.builder.emit(Op::Shuffle { to: to.slice, from: from.slice, lane: self.builder.narrow(lane) });
        to
    }

    /// The values of the lane whose index differs from this one's in the bits of `mask`.
    #[track_caller]
    pub fn shuffle_xor(self, mask: i64) -> Self {
        self.shuffle(self.builder.lane() ^ mask)
    }

    fn working_type(integer: bool) -> Element {
        if integer { Element::S32 } else { Element::F32 }
    }

    /// An argument for an operation that writes these registers, converted to `element` if that is given.
    #[track_caller]
    fn operand(self, argument: Argument<Self>, element: Option<Element>) -> Operand {
        let value = match argument {
            Argument::Number(number) => return Operand::Constant(encode(self.element, number)),
            Argument::Value(value) => value,
        };
        let fits = value.count() == 1 || value.count() == self.count();
        let usable = self.builder.owns(value.builder)
            && self
                .builder
                .require(fits, || format!("{} elements cannot be combined with {}", value.count(), self.count()));
        if usable {
            Operand::Registers(value.convert(element.unwrap_or(value.element)).slice)
        } else {
            Operand::Constant(0)
        }
    }

    #[track_caller]
    pub(super) fn compute<const N: usize>(self, function: Function, operands: [Operand; N]) {
        let (to, mine) = (self.slice, self.slice.range());
        let shifted = |operand: &Operand| match *operand {
            Operand::Registers(from) => {
                from.array == to.array && from != to && from.start < mine.end && mine.start < from.range().end
            }
            _ => false,
        };
        if self
            .builder
            .require(!operands.iter().any(shifted), || "an operand partly overlaps the result; copy it first".into())
        {
            self.builder.emit(Op::Compute { function, to, operands: operands.into_iter().collect() });
        }
    }

    /// Whether they start at a whole word and fill exactly `words` of them.
    pub(super) fn is_words(self, words: i64) -> bool {
        let bytes = self.element.bytes();
        self.slice.start as i64 * bytes % 4 == 0 && self.count() * bytes == 4 * words
    }
}

impl Apply for Registers<'_> {
    fn apply<const N: usize>(function: Function, arguments: [Argument<Self>; N]) -> Self {
        use Function::{Abs, Add, Equal, Fma, Less, Max, Min, Mul, Select, Sub};
        let values = || {
            arguments
                .iter()
                .filter_map(|argument| if let Argument::Value(value) = argument { Some(*value) } else { None })
        };
        let Some(widest) = values().max_by_key(|value| value.count()) else {
            unreachable!("a method has its receiver")
        };
        let whole = arguments.iter().all(|argument| match argument {
            Argument::Value(value) => value.element.is_integer(),
            Argument::Number(number) => f64::from(*number as i32) == *number,
        });
        let element = Self::working_type(
            whole && matches!(function, Add | Sub | Mul | Fma | Max | Min | Less | Equal | Select | Abs),
        );
        let result = widest.builder.registers(&format!("{function:?}").to_lowercase(), element, widest.count());
        let mut operands = [Operand::Constant(0); N];
        for (operand, argument) in operands.iter_mut().zip(arguments) {
            *operand = result.operand(argument, Some(element));
        }
        result.compute(function, operands);
        result
    }
}

math::operators!(Registers<'_>);
