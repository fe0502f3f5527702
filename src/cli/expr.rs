//! The `EXPR` argument and the options that complete it, for every command that takes one.

use std::io::{self, Read};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use clap::{Args, ValueEnum};
use itertools::Itertools;
use warpmap::{CutlassLayout, Element, Layout, ParseError, SwizzleUnit, ThreadMap, Value, access::Width, limits};

use super::{Console, Failure};

#[derive(Args)]
pub struct Expr {
    /// A layout or thread map as CuTe, CUTLASS or pycute writes it; `-` reads standard input
    #[arg(value_name = "EXPR")]
    text: String,
    #[command(flatten)]
    options: Options,
}

#[derive(Args, Clone, Copy)]
pub struct Options {
    /// The extent of a CUTLASS layout: rows x columns, or contiguous x strided for a pitch-linear one
    #[arg(long, value_name = "16x32", value_parser = parse_extent)]
    extent: Option<[i64; 2]>,
    /// The leading dimension of a CUTLASS layout [default: packed]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    ldm: Option<i64>,
    /// f16, bf16, f32, tf32, e4m3, s8, or a number of bits [default: what smem_ptr or a CUTLASS layout states]
    #[arg(long, visible_alias = "dtype", value_name = "TYPE", value_parser = parse_width)]
    element: Option<Width>,
    /// What a swizzle that the Python DSL printed as S<B,M,S> acts on [default: element]
    #[arg(long, value_name = "UNIT")]
    swizzle_unit: Option<Unit>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unit {
    Element,
    Byte,
}

/// What an expression means, with the options that were given beside it.
pub struct Subject {
    /// A CUTLASS layout has its `--ldm` set.
    pub value: Value,
    options: Options,
}

impl Expr {
    pub fn read(&self, console: &Console) -> Result<Subject, Failure> {
        self.options.read(&self.text, console)
    }
}

impl Options {
    /// Reads `text`, or standard input for `-`, with these options.
    pub fn read(self, text: &str, console: &Console) -> Result<Subject, Failure> {
        let text = if text == "-" { standard_input()? } else { text.to_owned() };
        let on_elements = warpmap::parse(&text, SwizzleUnit::Element).map_err(|error| pointed(&text, &error))?;
        let mut value = on_elements.value;
        if self.swizzle_unit == Some(Unit::Byte) {
            let unit = SwizzleUnit::Byte { element_bits: self.element.map(Width::bits) };
            let refuse = |error| match self.element {
                Some(_) => pointed(&text, &error),
                None => Failure::refused("--swizzle-unit byte needs --element, to know the bytes of an element"),
            };
            let on_bytes = warpmap::parse(&text, unit).map_err(refuse)?.value;
            if on_bytes == value {
                console.note("--swizzle-unit changes only a swizzle spelled S<B,M,S>, and changed nothing here");
            }
            value = on_bytes;
        } else if on_elements.may_swizzle_bytes && self.swizzle_unit.is_none() {
            console.note(
                "S<b,4,3> is read as a swizzle of element offsets. The Python DSL prints its shared-memory atoms \
                 this way too, but applies them to bytes; for one of those, add --swizzle-unit byte",
            );
        }
        if let Value::CutlassLayout(class) = &mut value {
            *class = self.ldm.map_or(*class, |ldm| class.with_ldm(ldm));
        } else if self.extent.is_some() || self.ldm.is_some() {
            console.note("--extent and --ldm are ignored: only a CUTLASS layout, such as RowMajor, takes them");
        }
        Ok(Subject { value, options: self })
    }
}

impl Subject {
    /// The layout, if the value is one of CuTe's or CUTLASS's.
    pub fn layout(&self) -> Result<Option<Layout>, Failure> {
        match &self.value {
            Value::Layout(layout) | Value::BitLayout(layout) => Ok(Some(layout.clone())),
            Value::CutlassLayout(class) => Ok(Some(class.layout(self.extent(class)?)?)),
            _ => Ok(None),
        }
    }

    /// The thread map, if the value is one or is a policy that has one.
    pub fn map(&self) -> Result<Option<ThreadMap>, Failure> {
        match &self.value {
            Value::ThreadMap(map) => Ok(Some(map.clone())),
            Value::SimtPolicy(policy) => policy.accumulators().map(Some).map_err(Failure::refused),
            _ => Ok(None),
        }
    }

    /// The `--extent` that a CUTLASS layout needs.
    pub fn extent(&self, class: &CutlassLayout) -> Result<[i64; 2], Failure> {
        let [first, second] = class.axes().names();
        let missing =
            || Failure::refused(format!("{class} needs its {first} and {second} extents, as in --extent 16x32"));
        self.options.extent.ok_or_else(missing)
    }

    /// The width of `--element`, or else the one that the layout states.
    pub fn width(&self) -> Result<Option<Width>, Failure> {
        let stated = match &self.value {
            Value::Layout(layout) => layout.element_bits(),
            Value::BitLayout(_) => Some(1),
            Value::CutlassLayout(class) => class.element_bits(),
            _ => None,
        };
        match (self.options.element, stated) {
            (Some(element), Some(bits)) if element.bits() != bits => Err(Failure::refused(format!(
                "the layout is for elements of {bits} bits, but --element has {}",
                element.bits()
            ))),
            (element, _) => Ok(element.or(stated.and_then(Width::from_bits))),
        }
    }

    /// The same, where the command cannot do without it.
    pub fn required_width(&self) -> Result<Width, Failure> {
        self.width()?
            .ok_or_else(|| Failure::refused("banks depend on the size of an element; add --element, such as f16"))
    }

    /// Refuses a value of the wrong kind.
    pub fn unexpected(&self, expected: &str) -> Failure {
        Failure::refused(format!("expected {expected}, but this is {}", self.value.kind()))
    }
}

/// The error, with carets under its place in `text`.
pub fn pointed(text: &str, error: &ParseError) -> Failure {
    let source = Snippet::source(text).annotation(AnnotationKind::Primary.span(error.span()));
    let report = Level::ERROR.no_name().primary_title(error.to_string()).element(source);
    Failure::refused(Renderer::styled().render(&[report]))
}

fn standard_input() -> Result<String, Failure> {
    let (mut text, mut input) = (String::new(), io::stdin().take(limits::TEXT_BYTES as u64 + 1));
    match input.read_to_string(&mut text) {
        _ if input.limit() == 0 => {
            Err(Failure::refused(format!("standard input is longer than the limit of {} bytes", limits::TEXT_BYTES)))
        }
        Err(error) => Err(Failure::refused(format!("cannot read standard input: {error}"))),
        Ok(_) => Ok(text),
    }
}

fn parse_width(text: &str) -> Result<Width, String> {
    let of_bits = |error| text.parse().ok().and_then(Width::from_bits).ok_or(format!("{error}, or bits such as 64"));
    text.parse::<Element>().map(Width::from).or_else(of_bits)
}

fn parse_extent(text: &str) -> Result<[i64; 2], &'static str> {
    let extents =
        text.split(['x', 'X', '×', ',']).map(|extent| extent.trim().parse().ok().filter(|&extent| extent > 0));
    let pair = extents.collect_array().and_then(|[first, second]| Some([first?, second?]));
    pair.ok_or("give two extents from 1 to 2^63 - 1, such as 16x32")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn carets_can_be_drawn_under_any_damage(text in "(size|Sw<3,3,3>|[(),:4?∘界\u{feff}\u{a0}\u{301}\r\n\t ]| {90}){0,12}") {
            if let Err(error) = warpmap::parse(&text, SwizzleUnit::Element) {
                prop_assert!(pointed(&text, &error).to_string().contains(error.message()));
            }
        }
    }
}
