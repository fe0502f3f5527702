//! Chains `F o k o G`.

use super::{SwizzleUnit, Value, error::Failure, operand::Operand, syntax::Kind, value::variant};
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
        } else if let Some(pointer) = term.call().filter(|call| call.name.text == "ptr") {
            chain.linked(python_pointer(&term.parts(&pointer.templates))?)?
        } else if let &Value::Integer(offset) = term.value()? {
            let function = terms.next().ok_or_else(|| term.error("expected a swizzle or a layout before this"))?;
            link(function, offset, &chain)?
        } else {
            link(term, 0, &chain)?
        };
    }
    Ok(Value::Layout(chain))
}

/// The swizzle of bytes in the Python DSL's `ptr<f16, smem, align<1024>, S<3,4,3>>`, if it has one.
fn python_pointer(templates: &[Operand<'_>]) -> Result<Option<Link>, Failure> {
    let Some(swizzle) = templates.iter().find(|template| template.is(&["S"])) else { return Ok(None) };
    // The first number in a type's name is its width, as in `f8E4M3FN`.
    let name = templates[0].call().map_or("", |call| call.name.text);
    let bits = name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    let bits = bits.ok_or_else(|| templates[0].error("expected an element type, such as f16"))?;
    Ok(Some(Link::pointer(variant!(swizzle, Swizzle, "a swizzle")?, bits)?))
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
