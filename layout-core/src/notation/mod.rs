//! Notation as people paste it.

mod error;
mod syntax;

use std::str::FromStr;

pub use error::ParseError;
use syntax::{Kind, Node};

use crate::{IntTuple, Layout, Swizzle, layout::link::Link};

fn tuple(node: &Node<'_>) -> Result<IntTuple, ParseError> {
    match &node.kind {
        Kind::Integer(value) => Ok((*value).into()),
        Kind::Tuple(entries) => entries.iter().map(tuple).collect(),
        Kind::Basis(value, axes) => {
            Err(ParseError::new(&node.span, format!("expected an integer, not {value}@{axes:?}")))
        }
        _ => Err(ParseError::new(&node.span, "expected an integer or a tuple")),
    }
}

fn layout(node: &Node<'_>) -> Result<Layout, ParseError> {
    let at = |error| ParseError::new(&node.span, error);
    match &node.kind {
        Kind::Strided(pair) => Layout::strided(tuple(&pair[0])?, tuple(&pair[1])?).map_err(at),
        Kind::Chain(terms) => {
            let (mut inner, mut offset, mut bits) = (layout(&terms[terms.len() - 1])?, 0, None);
            for term in terms.iter().rev().skip(1) {
                match &term.kind {
                    Kind::Integer(value) => offset = *value,
                    Kind::Pointer(width) => bits = Some(*width).filter(|&width| width > 0),
                    Kind::Call(call) if matches!(call.name.text, "Sw" | "S" | "Swizzle") => {
                        let operands = call.operands.iter().map(tuple).collect::<Result<IntTuple, _>>()?;
                        let [&b, &m, &s] = operands.leaves()[..] else {
                            return Err(ParseError::new(&call.name.span, "a swizzle takes three integers"));
                        };
                        let swizzle = Swizzle::new(b, m, s).map_err(at)?;
                        let plain = Ok(Link::Swizzle { swizzle, offset: std::mem::take(&mut offset) });
                        let link = bits.take().map_or(plain, |bits| Link::pointer(swizzle, bits)).map_err(at)?;
                        inner = inner.linked([link]).map_err(at)?;
                    }
                    _ => inner = inner.then(std::mem::take(&mut offset), &layout(term)?).map_err(at)?,
                }
            }
            Ok(inner)
        }
        Kind::Member(owner, name) => Err(ParseError::new(&(owner.span.start..name.span.end), "expected a layout")),
        _ => Err(ParseError::new(&node.span, "expected a layout")),
    }
}

impl FromStr for Layout {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        layout(&syntax::parse(text)?)
    }
}
