//! Chains `F o k o G`.

use super::{SwizzleUnit, Value, error::Failure, operand::Operand, syntax::Kind};
use crate::{Layout, Swizzle, layout::link::Link};

pub(super) const MISPLACED_POINTER: &str = "a pointer belongs before a layout, alone or after a swizzle";

pub(super) fn evaluate(terms: &[Operand<'_>]) -> Result<Value, Failure> {
    let mut terms = terms.iter().rev();
    let mut chain = terms.next().ok_or(Failure::Refused("a chain needs a layout".into()))?.written_layout()?;
    while let Some(term) = terms.next() {
        chain = if let Kind::Pointer { bits, address } = term.node.kind {
            // A printed tensor starts with its pointer, which offsets are counted from.
            let Some(function) = terms.next() else { break };
            let &Value::Swizzle(swizzle) = function.value()? else { return Err(term.error(MISPLACED_POINTER).into()) };
            let period = ((swizzle.source_mask() | swizzle.target_mask()) + 1).cast_unsigned().next_power_of_two();
            if !address.is_multiple_of(period) {
                let message =
                    format!("this address starts within the swizzle's {period} bytes; paste the whole tile's");
                return Err(term.error(message).into());
            }
            chain.linked([Link::pointer(swizzle, bits)?])?
        } else if let &Value::Integer(offset) = term.value()? {
            let function = terms.next().ok_or_else(|| term.error("expected a swizzle or a layout before this"))?;
            link(function, offset, &chain)?
        } else {
            link(term, 0, &chain)?
        };
    }
    Ok(Value::Layout(chain))
}

/// `function o offset o inner`.
pub(super) fn link(function: &Operand<'_>, offset: i64, inner: &Layout) -> Result<Layout, Failure> {
    Ok(match function.value()? {
        Value::Swizzle(swizzle) => inner.linked([swizzle_link(function, *swizzle, offset)?])?,
        _ => inner.then(offset, &function.written_layout()?)?,
    })
}

fn swizzle_link(written: &Operand<'_>, swizzle: Swizzle, offset: i64) -> Result<Link, Failure> {
    let reader = written.reader();
    match reader.unit {
        _ if !written.is(&["S"]) => {}
        SwizzleUnit::Element if swizzle.bits() > 0 && [swizzle.base(), swizzle.shift()] == [4, 3] => {
            reader.may_swizzle_bytes.set(true);
        }
        SwizzleUnit::Element => {}
        SwizzleUnit::Byte { element_bits } => {
            let unknown = || written.error("a swizzle of bytes needs the type of the elements");
            let pointer = Link::pointer(swizzle, element_bits.ok_or_else(unknown)?)?;
            return Ok(match pointer {
                Link::Pointer { on_elements, .. } if offset != 0 => Link::Swizzle { swizzle: on_elements, offset },
                _ => pointer,
            });
        }
    }
    Ok(Link::Swizzle { swizzle, offset })
}
