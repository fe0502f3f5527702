//! The recorded algebra cases that both crates answer, timed beside weaverbird. Parsing is left out.
//!
//! `cargo bench -p warpmap-layout --bench algebra`

use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use warpmap_layout::{IntTuple, Layout, Tiler, Value};
use weaverbird::{HTuple, Scale};

/// The operands of one record, in each crate's types.
struct Case {
    layout: Layout,
    peer_layout: weaverbird::Layout,
    second: Option<Value>,
    /// The `N` of a cast.
    factor: i64,
}

fn peer_tuple(tuple: &IntTuple) -> weaverbird::IntTuple {
    match tuple {
        IntTuple::One(value) => HTuple::Leaf(*value),
        IntTuple::Many(modes) => modes.iter().map(peer_tuple).collect(),
    }
}

fn peer_layout(layout: &Layout) -> Option<weaverbird::Layout> {
    let peer = weaverbird::Layout::new(peer_tuple(&layout.shape()), peer_tuple(&layout.stride()).into());
    peer.ok().filter(|_| *layout == layout.unswizzled())
}

fn tilers(value: &Value) -> Option<(Tiler<'_>, weaverbird::Tiler)> {
    Some(match value {
        Value::Integer(extent) => ((*extent).into(), (*extent).into()),
        Value::Layout(layout) => (layout.into(), peer_layout(layout)?.into()),
        Value::Tuple(entries) => {
            let (ours, theirs): (Vec<_>, Vec<_>) = entries.iter().map(tilers).collect::<Option<_>>()?;
            (Tiler::Modes(ours), theirs.into())
        }
        _ => return None,
    })
}

fn cases(operation: &str) -> Vec<Case> {
    let case = |line: &str| {
        let record: serde_json::Value = serde_json::from_str(line).ok()?;
        let rest = record["expr"].as_str()?.strip_prefix(operation)?;
        let (template, operands) = rest.split_at(rest.find('(')?);
        let Value::Tuple(operands) = operands.parse().ok()? else { return None };
        let Value::Layout(layout) = operands[0].clone() else { return None };
        let factor = template.trim_matches(['<', '>']).parse().unwrap_or(1);
        Some(Case { peer_layout: peer_layout(&layout)?, layout, second: operands.get(1).cloned(), factor })
    };
    include_str!("../tests/vectors/algebra.jsonl").lines().filter_map(case).collect()
}

/// Times one pass over the cases that both sides answer. `operands` runs outside the timing.
fn compare<'a, A: Clone, B: Clone, R, S>(
    criterion: &mut Criterion,
    (operation, cases): &'a (&str, Vec<Case>),
    operands: impl Fn(&'a Case) -> Option<(A, B)>,
    ours: impl Fn(&Layout, A) -> Option<R>,
    theirs: impl Fn(&weaverbird::Layout, B) -> Option<S>,
) {
    let answered = |case: &'a Case| {
        let (a, b) = operands(case)?;
        ours(&case.layout, a.clone()).and(theirs(&case.peer_layout, b.clone()))?;
        Some(((&case.layout, a), (&case.peer_layout, b)))
    };
    let (our_cases, their_cases): (Vec<_>, Vec<_>) = cases.iter().filter_map(answered).collect();
    let mut group = criterion.benchmark_group(format!("{operation} ({} cases)", our_cases.len()));
    group.throughput(Throughput::Elements(our_cases.len() as u64));
    group.bench_function("warpmap", |bencher| {
        let pass = |cases: Vec<(&Layout, A)>| cases.into_iter().for_each(|(a, b)| drop(black_box(ours(a, b))));
        bencher.iter_batched(|| our_cases.clone(), pass, BatchSize::PerIteration);
    });
    group.bench_function("weaverbird", |bencher| {
        let pass = |cases: Vec<(_, B)>| cases.into_iter().for_each(|(a, b)| drop(black_box(theirs(a, b))));
        bencher.iter_batched(|| their_cases.clone(), pass, BatchSize::PerIteration);
    });
}

fn beside_weaverbird(c: &mut Criterion) {
    let of = |operation| (operation, cases(operation));
    let alone = |case: &Case| case.second.is_none().then_some(((), ()));
    fn tiled(case: &Case) -> Option<(Tiler<'_>, weaverbird::Tiler)> {
        tilers(case.second.as_ref()?)
    }
    let within = |case: &Case| {
        let within = case.second.as_ref().map_or(case.layout.cosize().ok()?.to_string(), Value::to_string);
        within.parse().ok().map(|within: IntTuple| (within.clone(), peer_tuple(&within)))
    };
    let up = |case: &Case| Some((case.factor, Scale::whole(case.factor).ok()?));
    let down = |case: &Case| Some((case.factor, Scale::fraction(1, case.factor).ok()?));

    compare(c, &of("size"), alone, |a, ()| Some(a.size()), |a, ()| Some(a.shape.size()));
    compare(c, &of("cosize"), alone, |a, ()| a.cosize().ok(), |a, ()| a.coshape().ok());
    compare(c, &of("flatten"), alone, |a, ()| Some(a.flatten()), |a, ()| Some((a.shape.flatten(), a.stride.flatten())));
    compare(c, &of("coalesce"), alone, |a, ()| Some(a.coalesce()), |a, ()| a.coalesced().ok());
    compare(c, &of("composition"), tiled, |a, b| a.compose(b).ok(), |a, b| a.compose(b).ok());
    compare(c, &of("complement"), within, |a, m| a.complement(m).ok(), |a, m| a.complement_to(&m).ok());
    compare(c, &of("right_inverse"), alone, |a, ()| a.right_inverse().ok(), |a, ()| a.right_inverse().ok());
    compare(c, &of("left_inverse"), alone, |a, ()| a.left_inverse().ok(), |a, ()| a.left_inverse().ok());
    compare(c, &of("logical_divide"), tiled, |a, b| a.logical_divide(b).ok(), |a, b| a.logical_divide(b).ok());
    compare(c, &of("logical_product"), tiled, |a, b| a.logical_product(b).ok(), |a, b| a.logical_product(b).ok());
    compare(c, &of("upcast"), up, |a, n| a.upcast(n).ok(), |a, scale| a.recast(scale).ok());
    compare(c, &of("downcast"), down, |a, n| a.downcast(n).ok(), |a, scale| a.recast(scale).ok());
}

/// Questions about 2^40 elements, which only structure can answer.
fn at_scale(criterion: &mut Criterion) {
    let plain = Layout::row_major([1 << 20, 1 << 20]).unwrap();
    let swizzled: Layout = format!("Sw<3,3,17> o {plain}").parse().unwrap();
    for (name, layout) in [("plain", plain), ("swizzled", swizzled)] {
        let mut group = criterion.benchmark_group(format!("2^40 elements, {name}"));
        group.bench_function("is_bijective", |bencher| bencher.iter(|| layout.is_bijective().unwrap()));
        group.bench_function("left_inverse", |bencher| bencher.iter(|| layout.left_inverse().unwrap()));
        group.bench_function("index_of", |bencher| bencher.iter(|| layout.index_of(black_box(1 << 39)).unwrap()));
        group.bench_function("zipped_divide", |bencher| bencher.iter(|| layout.zipped_divide([128, 64]).unwrap()));
    }
}

criterion_group!(benches, beside_weaverbird, at_scale);
criterion_main!(benches);
