//! Notation as people paste it: from C++, the Python DSL, pycute and papers.

mod chain;
mod cute;
mod cutlass;
mod error;
mod names;
mod operand;
mod syntax;
mod value;

use std::cell::Cell;

pub use error::ParseError;
pub use value::Value;

use self::operand::Operand;

/// What the swizzle of the Python DSL's `S<B,M,S> o 0 o L` acts on. The text does not say, and every other spelling
/// does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SwizzleUnit {
    /// Element offsets.
    #[default]
    Element,
    /// Byte addresses.
    Byte {
        /// The width of an element. Without it, such a swizzle is refused.
        element_bits: Option<i64>,
    },
}

/// A value, and what its reader should be told about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parsed {
    /// What the text means.
    pub value: Value,
    /// Whether the text has an `S<b,4,3>` that was read as acting on elements, though the Python DSL's shared-memory
    /// atoms print just so and act on bytes.
    pub may_swizzle_bytes: bool,
}

/// Reads and evaluates any expression. [`str::parse`] does the same for a value of known type.
///
/// ```
/// use warpmap_layout::{SwizzleUnit, parse};
/// let parsed = parse("cute::complement(_4:_2, 24)", SwizzleUnit::Element)?;
/// assert_eq!(parsed.value.to_string(), "(2,3):(1,8)");
///
/// let error = parse("compliment(4:2, 24)", SwizzleUnit::Element).unwrap_err();
/// assert_eq!((error.span(), error.suggestion()), (0..10, Some("complement")));
/// # Ok::<(), warpmap_layout::ParseError>(())
/// ```
pub fn parse(text: &str, unit: SwizzleUnit) -> Result<Parsed, ParseError> {
    read(text, unit, |operand| {
        Ok(Parsed { value: operand.value()?.clone(), may_swizzle_bytes: operand.reader().may_swizzle_bytes.get() })
    })
}

/// What every part of one expression shares.
struct Reader {
    unit: SwizzleUnit,
    may_swizzle_bytes: Cell<bool>,
}

fn read<T>(
    text: &str,
    unit: SwizzleUnit,
    convert: impl FnOnce(&Operand<'_>) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    convert(&Operand::new(&syntax::parse(text)?, &Reader { unit, may_swizzle_bytes: Cell::new(false) }))
}
