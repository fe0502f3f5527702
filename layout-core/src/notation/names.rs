//! Looks up the names of functions, types and members.

use std::ops::RangeInclusive;

use super::{
    ParseError, Value, cute, cutlass,
    error::Failure,
    operand::Operand,
    syntax::{Call, Name},
};
use crate::{MatrixCopy, Mma, MmaOperand};

pub(super) type Evaluated<T = Value> = Result<T, Failure>;

/// One row of a table of names.
pub(super) struct Entry<F> {
    /// The names, separated by spaces.
    pub names: &'static str,
    /// How the operands are written, after the name.
    pub usage: &'static str,
    pub operands: RangeInclusive<usize>,
    pub evaluate: F,
}

pub(super) const fn entry<F>(
    names: &'static str,
    usage: &'static str,
    operands: RangeInclusive<usize>,
    evaluate: F,
) -> Entry<F> {
    Entry { names, usage, operands, evaluate }
}

/// The function of this name in `table`, if there is one. It must take this many operands.
pub(super) fn find<F: Copy>(table: &[Entry<F>], name: &str, operands: usize) -> Evaluated<Option<F>> {
    match table.iter().find(|entry| entry.names.split(' ').any(|known| known == name)) {
        Some(entry) if !entry.operands.contains(&operands) => {
            Err(Failure::Refused(format!("expected {name}{}, but the number of operands is {operands}", entry.usage)))
        }
        entry => Ok(entry.map(|entry| entry.evaluate)),
    }
}

pub(super) fn listed<F>(table: &[Entry<F>]) -> impl Iterator<Item = String> {
    table.iter().flat_map(|entry| entry.names.split(' ')).map(String::from)
}

pub(super) fn call<'a>(whole: &Operand<'a>, call: &'a Call<'a>) -> Evaluated {
    if let Some(value) = cute::call(whole, call)? {
        return Ok(value);
    }
    if let Some(value) = cutlass::call(whole, call)? {
        return Ok(value);
    }
    // An atom's templates, such as `Major::K`, do not change its layouts. `GMMA::MMA_...` is `SM90_...`.
    let name = call.name.text.replacen("MMA_", "SM90_", 1);
    let copy = MatrixCopy::all().find(|copy| copy.to_string() == name).map(Value::MatrixCopy);
    copy.or_else(|| Mma::all().find(|mma| mma.name() == name).map(Value::Mma)).ok_or_else(|| {
        let atoms = Mma::all().map(|mma| mma.to_string()).chain(MatrixCopy::all().map(|copy| copy.to_string()));
        ParseError::unknown(&call.name, "a known name", cute::names().chain(cutlass::names()).chain(atoms)).into()
    })
}

pub(super) fn member(owner: &Operand<'_>, member: &Name<'_>) -> Evaluated {
    let unknown = |known: &[&str]| {
        let kind =
            if known.is_empty() { "a member: this has none".into() } else { format!("one of {}", known.join(", ")) };
        Err(ParseError::unknown(member, &kind, known.iter().map(|&name| name.to_owned())).into())
    };
    if owner.is(&[cutlass::OUTPUT_MAP]) {
        return if member.text == "CompactedThreadMap" {
            cutlass::compacted(owner)
        } else {
            unknown(&["CompactedThreadMap"])
        };
    }
    Ok(match (owner.value()?, member.text) {
        (&Value::Integer(value), "value") => Value::Integer(value),
        (Value::Mma(mma), "ALayout") => Value::ThreadMap(mma.operand(MmaOperand::A)?),
        (Value::Mma(mma), "BLayout") => Value::ThreadMap(mma.operand(MmaOperand::B)?),
        (Value::Mma(mma), "CLayout") => Value::ThreadMap(mma.operand(MmaOperand::C)?),
        (Value::Mma(mma), "ThrID") => Value::Layout(mma.lanes()?),
        (Value::Mma(_), _) => return unknown(&["ALayout", "BLayout", "CLayout", "ThrID"]),
        (Value::MatrixCopy(copy), "SrcLayout") => Value::BitLayout(copy.source()?),
        (Value::MatrixCopy(copy), "DstLayout") => Value::BitLayout(copy.destination()?),
        (Value::MatrixCopy(_), _) => return unknown(&["SrcLayout", "DstLayout"]),
        (Value::SimtPolicy(policy), "Staged") => Value::ThreadMap(policy.staged()?),
        (Value::SimtPolicy(_), _) => return unknown(&["Staged"]),
        _ => return unknown(&[]),
    })
}
