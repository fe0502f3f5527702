//! What a kernel is claimed to compute.
//!
//! A claim gives each element of an output as a formula over elements of the inputs. The proof holds the kernel to it
//! for all inputs: sums may be taken in any order and conversions may round, but each term must be there exactly once.
//!
//! ```
//! use warpmap_sim::claim::{Claim, element, sum};
//!
//! let transpose = Claim::each("dst", |[c, r]| element("src", [r, c]));
//! let product = Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [k, j])));
//! assert_eq!(product.to_string(), "d[i, j] = sum over k of (a[i, k] * b[k, j])");
//! ```

use std::{fmt, sync::Arc};

use itertools::Itertools;

use crate::{
    ir::Function,
    math::{self, Apply, Argument},
};

/// The formula for every element of one output.
#[derive(Clone, Debug)]
pub struct Claim {
    pub(crate) tensor: String,
    pub(crate) rank: usize,
    pub(crate) formula: Formula,
}

impl Claim {
    /// Each element of `tensor` is `formula` of its coordinates.
    pub fn each<const RANK: usize>(tensor: &str, formula: impl FnOnce([Axis; RANK]) -> Formula) -> Self {
        let axes = std::array::from_fn(|axis| Axis { variable: Variable::Output(axis), through: None });
        Self { tensor: tensor.to_owned(), rank: RANK, formula: formula(axes) }
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}] = {}", self.tensor, (0..self.rank).map(Variable::Output).format(", "), self.formula)
    }
}

/// A coordinate in a claim: one of the output's, or the one that a reduction runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub(crate) variable: Variable,
    pub(crate) through: Option<&'static str>,
}

impl Axis {
    /// `indices[self]`, for an index tensor of one axis. This is how a gather is claimed.
    pub fn through(self, indices: &'static str) -> Self {
        Self { through: Some(indices), ..self }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.through {
            Some(indices) => write!(f, "{indices}[{}]", self.variable),
            None => self.variable.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    Output(usize),
    Step,
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Output(axis @ 0..4) => f.write_str(["i", "j", "l", "m"][axis]),
            Self::Output(axis) => write!(f, "i{axis}"),
            Self::Step => f.write_str("k"),
        }
    }
}

/// A value in a claim. Combine formulas and numbers with `+`, `-`, `*`, `/` and the methods of [`Math`](crate::Math).
#[derive(Clone, Debug)]
pub struct Formula(pub(crate) Arc<Shape>);

#[derive(Debug)]
pub(crate) enum Shape {
    Constant(f64),
    Scalar(String),
    Element(String, Vec<Axis>),
    Apply(Function, Vec<Formula>),
    Reduce(Function, Formula),
}

/// One element of an input. A plan's claims must index each input in one way, by distinct axes.
pub fn element(tensor: &str, at: impl IntoIterator<Item = Axis>) -> Formula {
    Formula(Shape::Element(tensor.to_owned(), at.into_iter().collect()).into())
}

/// A scalar argument.
pub fn scalar(name: &str) -> Formula {
    Formula(Shape::Scalar(name.to_owned()).into())
}

/// A number.
pub fn constant(value: impl Into<f64>) -> Formula {
    Formula(Shape::Constant(value.into()).into())
}

/// The sum of `term` over a whole axis of the inputs that it names. A plan's reductions share that one axis.
pub fn sum(term: impl FnOnce(Axis) -> Formula) -> Formula {
    reduce(Function::Add, term)
}

/// The largest `term`, as [`sum`] is their sum.
pub fn maximum(term: impl FnOnce(Axis) -> Formula) -> Formula {
    reduce(Function::Max, term)
}

/// The smallest `term`, as [`sum`] is their sum.
pub fn minimum(term: impl FnOnce(Axis) -> Formula) -> Formula {
    reduce(Function::Min, term)
}

fn reduce(function: Function, term: impl FnOnce(Axis) -> Formula) -> Formula {
    Formula(Shape::Reduce(function, term(Axis { variable: Variable::Step, through: None })).into())
}

impl Apply for Formula {
    fn apply<const N: usize>(function: Function, arguments: [Argument<Self>; N]) -> Self {
        let formulas = arguments.map(|argument| match argument {
            Argument::Value(formula) => formula,
            Argument::Number(number) => constant(number),
        });
        Self(Shape::Apply(function, formulas.into()).into())
    }
}

math::operators!(Formula);

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Shape::Constant(value) => (*value as f32).fmt(f),
            Shape::Scalar(name) => name.fmt(f),
            Shape::Element(tensor, axes) => write!(f, "{tensor}[{}]", axes.iter().format(", ")),
            Shape::Apply(function, arguments) => f.write_str(&math::spell(*function, arguments)),
            Shape::Reduce(function, term) => write!(f, "{} over k of {term}", math::reduction_name(*function)),
        }
    }
}
