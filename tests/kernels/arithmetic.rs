//! Instructions on registers, and atomic addition.

use itertools::iproduct;
use warpmap::{
    Claim, Element, Kernel, Math, Partition, Registers, ThreadMap,
    claim::{element, sum},
};
use warpmap_sim::internal::decode;

use crate::{
    case::{Case, data, noise},
    rake,
};

const ELEMENTS: [Element; 7] =
    [Element::F32, Element::Tf32, Element::F16, Element::Bf16, Element::E4m3, Element::S8, Element::S32];

/// Rounds to the nearest even multiple of the last place, from the format's definition.
fn rounded(to: Element, x: f64) -> f64 {
    let (fraction_bits, least_exponent, most) = match to {
        Element::S8 => return f64::from(x.round_ties_even() as i8),
        Element::S32 => return f64::from(x.round_ties_even() as i32),
        Element::E4m3 => (3, -6, 448.0),
        Element::F16 => (10, -14, 65504.0),
        Element::Bf16 => (7, -126, f32::from_bits(0x7f7f_0000).into()),
        _ => return f64::from(x as f32),
    };
    let x = f64::from(x as f32);
    let place = 2_f64.powi((x.abs().log2().floor() as i32).clamp(least_exponent, 200) - fraction_bits);
    match (x / place).round_ties_even() * place {
        near if near.abs() > most => (if to == Element::E4m3 { most } else { f64::INFINITY }).copysign(x),
        near => near,
    }
}

/// Every value of a narrow type; of a wide one, the ties of each narrower type and their neighbours.
fn samples(from: Element) -> Vec<f64> {
    match from {
        Element::S8 | Element::E4m3 => (0..256).map(|bits| decode(from, bits)).collect(),
        Element::F16 | Element::Bf16 => (0..1 << 16).map(|bits| decode(from, bits)).step_by(13).collect(),
        Element::S32 => iproduct!(0..32, -3..4, [1, -1])
            .map(|(shift, step, sign)| f64::from((1_i32 << shift).wrapping_add(step).wrapping_mul(sign)))
            .collect(),
        _ => {
            let exponents = [0, 1, 254].into_iter().chain(100..160);
            let fractions =
                iproduct!([12, 15, 19, 21], [1, 3], [0, 1, 2]).map(|(bit, odd, near)| (odd << bit) + near - 1);
            let bits = iproduct!([0, 1 << 31], exponents, fractions.chain([0, 0x7f_ffff]).collect::<Vec<u32>>());
            let finite = bits.map(|(sign, exponent, fraction)| f32::from_bits(sign | exponent << 23 | fraction).into());
            finite.chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 448.0, 464.0, 465.0, 65519.0, 65520.0]).collect()
        }
    }
}

pub fn conversions() -> Vec<Case> {
    let case = |from: Element| {
        // Five values a thread are converted as pairs, and one alone.
        let (samples, map) = (samples(from), ThreadMap::stripmined([32, 5]).threads(32).build().unwrap());
        let (k, rows) = (Kernel::builder(&format!("convert {from}"), 32), samples.len().div_ceil(160) as i64 * 5);
        let src = k.input("src", from, [rows, 32]);
        let at = k.block_per_tile(src, [5, 32]);
        let values = k.load(&map, src.tile([5, 32], at));
        for to in ELEMENTS {
            k.store(&map, values, k.output(&to.to_string(), to, [rows, 32]).tile([5, 32], at));
        }
        let sample = |at: &[i64]| samples[(at[0] * 32 + at[1]) as usize % samples.len()];
        let case = Case::new(k, None).given("src", sample);
        ELEMENTS.into_iter().fold(case, |case, to| case.expects(&to.to_string(), |at| rounded(to, sample(at))))
    };
    ELEMENTS.map(case).into()
}

/// A function's name, the bits to which it is good if it is not exact, and it in a kernel and in plain Rust.
type Function = (&'static str, Option<i32>, for<'k> fn([Registers<'k>; 3]) -> Registers<'k>, fn([f64; 3]) -> f64);

const ON_ANY: [Function; 10] = [
    ("add", None, |[a, b, _]| a + b, |[a, b, _]| a + b),
    ("sub", None, |[a, b, _]| a - b, |[a, b, _]| a - b),
    ("mul", None, |[a, b, _]| a * b, |[a, b, _]| a * b),
    ("fma", None, |[a, b, c]| a.mul_add(b, c), |[a, b, c]| a * b + c),
    ("max", None, |[a, b, _]| a.max(b), |[a, b, _]| a.max(b)),
    ("min", None, |[a, b, _]| a.min(b), |[a, b, _]| a.min(b)),
    ("abs", None, |[a, ..]| a.abs(), |[a, ..]| a.abs()),
    ("neg", None, |[a, ..]| -a, |[a, ..]| -a),
    ("equals", None, |[a, b, _]| a.max(b).equals(a), |[a, b, _]| f64::from(a >= b)),
    ("select", None, |[a, b, c]| a.less(b).select(c, 7.0), |[a, b, c]| if a < b { c } else { 7.0 }),
];

const ON_FLOATS: [Function; 13] = [
    ("unfused", None, |[a, b, c]| a * b + c, |[a, b, c]| f64::from((a * b) as f32) + c),
    ("div", None, |[a, b, _]| a / b, |[a, b, _]| a / b),
    ("sqrt", None, |[a, ..]| a.sqrt(), |[a, ..]| a.sqrt()),
    ("rsqrt", Some(21), |[a, ..]| a.rsqrt(), |[a, ..]| a.powf(-0.5)),
    ("exp", Some(21), |[a, ..]| a.exp(), |[a, ..]| a.exp()),
    ("ln", Some(21), |[a, ..]| a.ln(), |[a, ..]| a.ln()),
    ("sin", Some(21), |[a, ..]| a.sin(), |[a, ..]| a.sin()),
    ("cos", Some(21), |[a, ..]| a.cos(), |[a, ..]| a.cos()),
    ("tanh", Some(21), |[a, ..]| a.tanh(), |[a, ..]| a.tanh()),
    ("erf", Some(21), |[a, ..]| a.erf(), |[a, ..]| erf(a)),
    ("fast_tanh", Some(10), |[a, ..]| a.fast_tanh(), |[a, ..]| a.tanh()),
    ("fast_exp2", Some(21), |[a, ..]| a.fast_exp2(), |[a, ..]| a.exp2()),
    ("fast_recip", Some(22), |[a, ..]| a.fast_recip(), |[a, ..]| a.recip()),
];

/// By its series of positive terms.
fn erf(x: f64) -> f64 {
    let terms = (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1))));
    terms.sum::<f64>() * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI
}

pub fn functions() -> Vec<Case> {
    let case = |element: Element, functions: &[Function], most: i64, scale: f64| {
        let (k, map) = (Kernel::builder(&format!("functions of {element}"), 256), rake(256));
        let src = k.input("src", element, [3, 32, 8]);
        let operands = [0, 1, 2].map(|operand| k.load(&map, src.at(operand).tile([32, 8], [0, 0])));
        for (name, _, function, _) in functions {
            k.store(&map, function(operands), k.output(name, element, [32, 8]).tile([32, 8], [0, 0]));
        }
        let value = |at: &[i64]| noise(at, most) * scale;
        functions.iter().fold(Case::new(k, None).given("src", value), |case, (name, bits, _, reference)| {
            let tolerance = bits.map_or(0.0, |bits| 2_f64.powi(-bits));
            case.expects_within(name, tolerance, |at| {
                reference([0, 1, 2].map(|operand| value(&[operand, at[0], at[1]])))
            })
        })
    };
    vec![
        case(Element::F32, &[&ON_ANY[..], &ON_FLOATS].concat(), 1 << 22, 0.5_f64.powi(20)),
        case(Element::S32, &ON_ANY, 30_000, 1.0),
    ]
}

pub fn shuffles() -> Vec<Case> {
    let case = |element: Element| {
        let k = Kernel::builder(&format!("shuffle {element}"), 64);
        let own = |tensor| warpmap::Tensor::window(tensor, [1, 2], (k.thread(), 0));
        let values = k.load(Partition::whole(), own(k.input("src", element, [64, 2])));
        let results = [("xor", values.shuffle_xor(5)), ("any", values.shuffle(k.lane() * k.lane() % 32))];
        for (name, result) in results {
            k.store(Partition::whole(), result, own(k.output(name, element, [64, 2])));
        }
        Case::new(k, None)
            .given("src", data)
            .expects("xor", |at| data(&[at[0] ^ 5, at[1]]))
            .expects("any", |at| data(&[at[0] / 32 * 32 + at[0] * at[0] % 32, at[1]]))
    };
    [Element::F32, Element::S32, Element::F16, Element::S8].map(case).into()
}

pub fn atomics() -> Vec<Case> {
    let case = |number: Element| {
        let (k, map) = (Kernel::builder(&format!("atomic sums of {number}"), 64), rake(64));
        let (src, dst) = (k.input("src", number, [80, 21]), k.total("dst", number, [21]));
        let at = k.block_per_tile(src, [8, 8]);
        k.atomic_add(&map, k.load(&map, src.tile([8, 8], at)), dst.tile([8, 8], at));
        Case::new(k, Claim::each("dst", |[column]| sum(|row| element("src", [row, column]))))
            .given("src", data)
            .expects("dst", |at| (0..80).fold(0.0, |total, row| total + data(&[row, at[0]])))
    };
    [Element::F32, Element::S32].map(case).into()
}
