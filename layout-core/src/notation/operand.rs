//! A part of an expression, evaluated when first needed and read as whatever its place calls for.

use std::cell::OnceCell;

use itertools::Itertools;

use super::{
    ParseError, Reader, Value, chain,
    error::Failure,
    names,
    syntax::{Call, Kind, Node},
    value::variant,
};
use crate::{
    BasisLayout, IntTuple, Layout, Nested, Slice, ThreadMap, Tiler,
    error::{add, mul},
};

type Result<T> = std::result::Result<T, ParseError>;

pub(super) struct Operand<'a> {
    pub node: &'a Node<'a>,
    reader: &'a Reader,
    value: OnceCell<Result<Value>>,
}

impl<'a> Operand<'a> {
    pub fn new(node: &'a Node<'a>, reader: &'a Reader) -> Self {
        Self { node, reader, value: OnceCell::new() }
    }

    pub fn reader(&self) -> &'a Reader {
        self.reader
    }

    /// Other parts of the same expression.
    pub fn parts(&self, nodes: impl IntoIterator<Item = &'a Node<'a>>) -> Vec<Self> {
        nodes.into_iter().map(|node| Self::new(node, self.reader)).collect()
    }

    pub fn call(&self) -> Option<&'a Call<'a>> {
        if let Kind::Call(call) = &self.node.kind { Some(call) } else { None }
    }

    /// Whether this is written as one of these names, with or without operands.
    pub fn is(&self, names: &[&str]) -> bool {
        self.call().is_some_and(|call| names.contains(&call.name.text))
    }

    pub fn error(&self, message: impl ToString) -> ParseError {
        ParseError::new(&self.node.span, message)
    }

    pub fn mismatch(&self, expected: &str) -> ParseError {
        match self.value() {
            Ok(value) => self.error(format!("expected {expected}, but this is {}", value.kind())),
            Err(error) => error,
        }
    }

    pub fn value(&self) -> Result<&Value> {
        let value = self.value.get_or_init(|| self.evaluate().map_err(|failure| failure.at(&self.node.span)));
        value.as_ref().map_err(Clone::clone)
    }

    fn evaluate(&self) -> std::result::Result<Value, Failure> {
        Ok(match &self.node.kind {
            Kind::Integer(value) => Value::Integer(*value),
            Kind::Blank => Value::Blank,
            // Brackets round a lone chain only group it.
            Kind::Tuple(entries) if let [only @ Node { kind: Kind::Chain(_), .. }] = &entries[..] => {
                Self::new(only, self.reader).value()?.clone()
            }
            Kind::Tuple(entries) => {
                Value::Tuple(self.parts(entries).iter().map(|entry| entry.value().cloned()).try_collect()?)
            }
            Kind::Strided(pair) => Self::new(&pair[0], self.reader).with_stride(&Self::new(&pair[1], self.reader))?,
            Kind::Arithmetic(first, rest) => {
                let mut value = Self::new(first, self.reader).number()?;
                for (operator, node) in rest {
                    let operand = Self::new(node, self.reader);
                    value = match (operator, operand.number()?) {
                        ('+', term) => add(value, term)?,
                        ('-', term) => add(value, -term)?,
                        ('*', factor) => mul(value, factor)?,
                        (_, divisor) => value.checked_div(divisor).ok_or_else(|| operand.error("this divisor is 0"))?,
                    };
                }
                Value::Integer(value)
            }
            Kind::Chain(terms) => chain::evaluate(&self.parts(terms))?,
            Kind::Call(call) => names::call(self, call)?,
            Kind::Member(owner, member) => names::member(&Self::new(owner, self.reader), member)?,
            Kind::Basis(..) => Err(self.error("a basis stride belongs in a layout, as in (4,8):(1@0,1@1)"))?,
            Kind::Pointer { .. } => Err(self.error(chain::MISPLACED_POINTER))?,
        })
    }

    /// The layout that has this shape.
    pub fn with_stride(&self, stride: &Self) -> std::result::Result<Value, Failure> {
        let (shape, stride) = (self.tuple()?, stride.basis_stride()?);
        Ok(if stride.leaves().iter().all(|(_, axes)| axes.is_empty()) {
            Value::Layout(Layout::strided(shape, stride.map(&mut |(step, _)| *step))?)
        } else {
            Value::BasisLayout(BasisLayout::new(shape, &stride)?)
        })
    }

    fn basis_stride(&self) -> Result<Nested<(i64, Vec<i64>)>> {
        match &self.node.kind {
            Kind::Basis(step, axes) => Ok(Nested::One((*step, axes.iter().rev().copied().collect()))),
            Kind::Tuple(entries) => self.parts(entries).iter().map(Self::basis_stride).collect(),
            _ => Ok(self.tuple()?.map(&mut |&step| (step, Vec::new()))),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        variant!(self, Integer, "an integer")
    }

    /// An operand of arithmetic, where brackets only group.
    fn number(&self) -> Result<i64> {
        match &self.node.kind {
            Kind::Tuple(entries) if let [only] = &entries[..] => Self::new(only, self.reader).number(),
            _ => self.integer(),
        }
    }

    pub fn tuple(&self) -> Result<IntTuple> {
        let integer = |value: &Value| if let Value::Integer(value) = value { Some(*value) } else { None };
        nested(self.value()?, &integer).ok_or_else(|| self.mismatch("an integer or a tuple of integers"))
    }

    pub fn slice(&self) -> Result<Slice> {
        let entry = |value: &Value| match value {
            Value::Integer(value) => Some(Some(*value)),
            Value::Blank => Some(None),
            _ => None,
        };
        nested(self.value()?, &entry).ok_or_else(|| self.mismatch("a coordinate of integers and `_`"))
    }

    /// A layout, or a thread map that was built from one.
    pub fn written_layout(&self) -> Result<Layout> {
        as_layout(self.value()?).cloned().ok_or_else(|| self.mismatch("a layout, such as (4,8):(8,1)"))
    }

    /// The same, or a bare shape, which stands for its compact layout.
    pub fn layout(&self) -> Result<Layout> {
        let compact = |shape| Layout::compact(shape).map_err(|error| self.error(error));
        self.tuple().map_or_else(|_| self.written_layout(), compact)
    }

    pub fn tiler(&self) -> Result<Tiler<'_>> {
        fn tiler(value: &Value) -> Option<Tiler<'_>> {
            match value {
                Value::Integer(extent) => Some(Tiler::Extent(*extent)),
                Value::Blank => Some(Tiler::Keep),
                Value::Tuple(entries) => entries.iter().map(tiler).collect::<Option<_>>().map(Tiler::Modes),
                _ => as_layout(value).map(Tiler::Layout),
            }
        }
        tiler(self.value()?).ok_or_else(|| self.mismatch("a layout, an integer, `_` or a list of those"))
    }

    pub fn thread_map(&self) -> Result<ThreadMap> {
        match self.value()? {
            Value::ThreadMap(map) => Ok(map.clone()),
            Value::SimtPolicy(policy) => policy.accumulators().map_err(|error| self.error(error)),
            _ => Err(self.mismatch("a thread map, such as tv(LAYOUT,(ROWS,COLUMNS))")),
        }
    }
}

fn as_layout(value: &Value) -> Option<&Layout> {
    match value {
        Value::Layout(layout) | Value::BitLayout(layout) => Some(layout),
        Value::ThreadMap(map) => map.thread_value_layout(),
        _ => None,
    }
}

fn nested<T>(value: &Value, leaf: &impl Fn(&Value) -> Option<T>) -> Option<Nested<T>> {
    match value {
        Value::Tuple(entries) => entries.iter().map(|entry| nested(entry, leaf)).collect(),
        _ => leaf(value).map(Nested::One),
    }
}
