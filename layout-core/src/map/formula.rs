//! One coordinate of a thread map, as arithmetic on the digits of its inputs.

use std::{
    array,
    ops::{Add, Div, Mul, Rem},
};

use crate::{Layout, integer::Integer, layout::strided::Leaves};

/// A function of (thread, access, element, step).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    #[default]
    Zero,
    Thread,
    Access,
    Element,
    Step,
    /// The offset of (thread, access) in a thread-value layout, which comes with its sides.
    Offset(Box<(Layout, [Leaves; 2])>),
    Sum(Box<[Formula; 2]>),
    Product(Box<Formula>, i64),
    Quotient(Box<Formula>, i64),
    Remainder(Box<Formula>, i64),
}

impl Formula {
    /// Splits into one digit per radix, fastest first, and a last digit that takes all the rest.
    /// A radix of 0 is a count of iterations that never run, and splits nothing.
    pub fn digits<const N: usize>(self, radices: &[i64]) -> [Self; N] {
        let mut weight = 1;
        array::from_fn(|place| {
            let rest = self.clone() / weight;
            let Some(radix) = radices.get(place).map(|&radix| radix.max(1)) else { return rest };
            weight *= radix;
            rest % radix
        })
    }

    pub fn evaluate<I: Integer>(&self, inputs: [I; 4]) -> I {
        let [thread, access, element, step] = inputs;
        match self {
            Self::Zero => thread.constant(0),
            Self::Thread => thread,
            Self::Access => access,
            Self::Element => element,
            Self::Step => step,
            Self::Offset(pair) => pair.0.evaluate_on(&pair.1, [thread, access]),
            Self::Sum(terms) => terms[0].evaluate(inputs).add(terms[1].evaluate(inputs)),
            Self::Product(value, by) => value.evaluate(inputs).mul(*by),
            Self::Quotient(value, by) => value.evaluate(inputs).div(*by),
            Self::Remainder(value, by) => value.evaluate(inputs).rem(*by),
        }
    }
}

impl Add for Formula {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        match (self, other) {
            (Self::Zero, term) | (term, Self::Zero) => term,
            (a, b) => Self::Sum(Box::new([a, b])),
        }
    }
}

impl Mul<i64> for Formula {
    type Output = Self;
    fn mul(self, by: i64) -> Self {
        match (self, by) {
            (Self::Zero, _) | (_, 0) => Self::Zero,
            (value, 1) => value,
            (value, by) => Self::Product(Box::new(value), by),
        }
    }
}

impl Div<i64> for Formula {
    type Output = Self;
    fn div(self, by: i64) -> Self {
        if by == 1 { self } else { Self::Quotient(Box::new(self), by) }
    }
}

impl Rem<i64> for Formula {
    type Output = Self;
    fn rem(self, by: i64) -> Self {
        if by == 1 { Self::Zero } else { Self::Remainder(Box::new(self), by) }
    }
}
