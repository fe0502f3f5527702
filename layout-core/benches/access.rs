//! The time to count one instruction, derive Hopper's addressing, check a tile and search for its layout.

use std::{array, hint::black_box};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use itertools::iproduct;
use warpmap_layout::{
    Element, Layout, Swizzle, ThreadMap,
    access::{Access, Fix, Major, MatrixDescriptor, Op, TmaBox},
    internal::wavefronts,
};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

fn mapped(op: &str, thread_value: &str, tile: [i64; 2]) -> Access {
    Access::mapped(op.parse().unwrap(), &ThreadMap::thread_value(&layout(thread_value), tile).unwrap())
}

fn copy_and_ldmatrix() -> Vec<Access> {
    let copy = mapped("cp.async.b128", "((8,16),8):((128,1),16)", [16, 64]);
    vec![copy, Access::matrices("ldmatrix.x4".parse().unwrap()).unwrap()]
}

fn one_instruction(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("wavefronts");
    for (name, op, lanes_per_address, step) in [
        ("ld.b32", "ld.b32", 1, 4),
        ("ld.b32 broadcast", "ld.b32", 32, 4),
        ("ld.b128 paired", "ld.b128", 2, 16),
        ("ldmatrix.x4", "ldmatrix.x4", 1, 144),
        ("ld.b32 32-way", "ld.b32", 1, 128),
    ] {
        let op: Op = op.parse().unwrap();
        let addresses: [u32; 32] = array::from_fn(|lane| lane as u32 / lanes_per_address * step);
        group.bench_function(name, |b| b.iter(|| wavefronts(black_box(op), black_box(&addresses), black_box(!0))));
    }
}

fn hopper(criterion: &mut Criterion) {
    let tile = layout("Sw<3,3,3> o 0 o (256,64):(64,1)");
    let mut group = criterion.benchmark_group("derive 256x64");
    group.bench_function("tma", |b| b.iter(|| TmaBox::derive(&tile, Element::F16).unwrap()));
    group.bench_function("wgmma", |b| b.iter(|| MatrixDescriptor::derive(&tile, Element::F16, Major::K, 256).unwrap()));
}

fn check(criterion: &mut Criterion) {
    let (mut group, accesses) = (criterion.benchmark_group("check"), copy_and_ldmatrix());
    for rows in [128, 1280] {
        let tile = layout(&format!("Sw<3,3,3> o 0 o ({rows},64):(64,1)"));
        group.throughput(Throughput::Elements(tile.size() as u64));
        group.bench_function(format!("{rows}x64"), |b| b.iter(|| assert!(serves(&tile, Element::F16, &accesses))));
    }
}

fn serves(tile: &Layout, element: Element, accesses: &[Access]) -> bool {
    accesses.iter().all(|access| access.check(tile, element).is_ok_and(|usage| usage.is_conflict_free()))
}

/// The usual way to find a swizzle, as a baseline.
fn try_each_swizzle(tile: &Layout, element: Element, accesses: &[Access]) -> Option<Layout> {
    let swizzles =
        iproduct!(1..=5, 0..=4, 1..=8).filter_map(|(bits, base, shift)| Swizzle::new(bits, base, shift).ok());
    swizzles.map(|swizzle| tile.swizzled(swizzle).unwrap()).find(|tile| serves(tile, element, accesses))
}

fn search(criterion: &mut Criterion) {
    let column = || mapped("ld.b32", "(32,1):(1,0)", [32, 1]);
    let transpose = vec![mapped("st.b32", "(32,1):(1,0)", [1, 32]), column()];
    let impossible = vec![mapped("st.b128", "((8,4),4):((16,1),4)", [4, 32]), column()];
    let mut group = criterion.benchmark_group("search");
    for (name, extent, element, accesses) in [
        ("f16 operand 128x64", [128, 64], Element::F16, copy_and_ldmatrix()),
        ("f16 operand 256x128", [256, 128], Element::F16, copy_and_ldmatrix()),
        ("f16 head 128x80", [128, 80], Element::F16, copy_and_ldmatrix()),
        ("f16 hopper 256x128", [256, 128], Element::F16, vec![Access::tma(), Access::wgmma(Major::K)]),
        ("f32 transpose 128x128", [128, 128], Element::F32, transpose.clone()),
        ("f32 transpose 100x70", [100, 70], Element::F32, transpose),
        ("f32 with no answer 128x128", [128, 128], Element::F32, impossible),
    ] {
        let tile = Layout::row_major(extent).unwrap();
        group.bench_function(BenchmarkId::new(name, "warpmap"), |b| b.iter(|| Fix::search(&tile, element, &accesses)));
        let baseline = BenchmarkId::new(name, "try each swizzle");
        group.bench_function(baseline, |b| b.iter(|| try_each_swizzle(&tile, element, &accesses)));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = one_instruction, hopper, check, search
}
criterion_main!(benches);
