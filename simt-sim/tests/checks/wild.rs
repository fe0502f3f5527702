//! Random calls with wild arguments give a kernel or an error, and a kernel gives a verdict. Nothing panics.

use proptest::{collection::vec, prelude::*};
use warpmap_layout::{Element, Layout, Mma, MmaOperand, ThreadMap};
use warpmap_sim::{
    Builder, Claim, Index, Kernel, Math, Partition, Proof, Registers, View,
    claim::element,
    internal::{Schedule, plainly, scheduled},
};

use crate::{layout, seeded, trial::report};

const TAME: [i64; 8] = [0, 1, 2, 4, 8, 16, 32, 64];
const WILD: [i64; 8] = [-1, 3, 1 << 24, 1 << 31, -(1 << 31), 1 << 62, i64::MAX, i64::MIN];
const ELEMENTS: [Element; 5] = [Element::F16, Element::F16, Element::F32, Element::S8, Element::S32];
const LAYOUTS: [&str; 5] =
    ["Sw<3,3,3> o 0 o (64,64):(64,1)", "(16,16):(1,16)", "(8,8):(0,1)", "(1073741824,1073741824):(0,0)", "1:0"];

/// What the calls so far have made.
struct Stock<'k> {
    k: &'k Builder,
    indices: Vec<Index<'k>>,
    views: Vec<View<'k>>,
    registers: Vec<Registers<'k>>,
}

fn pick<T: Copy>(items: &[T], choice: usize) -> T {
    items[choice % items.len()]
}

fn number(choice: usize) -> i64 {
    pick(if choice.is_multiple_of(5) { &WILD } else { &TAME }, choice / 5)
}

impl Stock<'_> {
    fn call(&mut self, [call, a, b, c]: [usize; 4], maps: &[&ThreadMap], layouts: &[&Layout]) {
        let (k, [i, j], [x, y]) =
            (self.k, [a, b].map(|at| pick(&self.indices, at)), [a, c].map(|at| pick(&self.registers, at)));
        let ([from, to], [m, n], ty) = ([a, b].map(|at| pick(&self.views, at)), [b, c].map(number), pick(&ELEMENTS, c));
        let map = Partition::from(pick(maps, c)).vectors_of(number(c / 7).min(2)).step(number(c / 11) / 64);
        match call % 28 {
            0 => self.indices.push(k.index(m)),
            1 => self.indices.extend([i + j, i - j, i * j, i * n, i.wide() + n]),
            2 => self.indices.extend([i / j, i % j, i / n, i % n, i.div_ceil(n)]),
            3 => self.indices.extend([i ^ j, i & n, i ^ n, i | j, i.min(j), i.less(j).select(m, n)]),
            4 => self.indices.push(k.offset(pick(layouts, c), [i, j])),
            5 => self.indices.extend(k.locate(pick(maps, c), i, j, n)),
            6 => self.indices.push(k.variable("v", n, i).get()),
            7 => self.views.push(k.stages("tile", ty, pick(layouts, a), m.min(2)).at(i)),
            8 => self.views.push(k.in_out(&format!("t{a}"), ty, [m, n]).tile([16, 16], [i, j])),
            9 => self
                .views
                .push(k.input(&format!("t{a}"), ty, [8, 8]).strides([m, n]).transposed().window([8, 8], [i, j])),
            10 => self.views.extend([from.tile([m, n], [i, j]), from.transposed()]),
            11 => self.views.push(from.in_block(j)),
            12 => self.registers.push(k.registers("x", ty, m)),
            13 => self.registers.extend([x.chunk(m, n), x.convert(ty)]),
            14 => self.registers.extend([(x + y).max(m as f64).exp(), x.shuffle(j), i.to_data()]),
            15 => self.registers.push(k.load(map, from)),
            16 => k.store(map, x, to),
            17 => k.copy(map, from, to),
            18 => k.copy_async(map, from, to),
            19 => k.load_matrices(map, to, x),
            20 => k.store_matrices(map, x, to),
            21 => k.wgmma(x, from, to, i.less(j)),
            22 => k.tma_store(from, to),
            23 => {
                let full = k.mbarriers("full", 1);
                k.when(k.thread().equals(0), || full.init(n));
                k.sync_block();
                k.tma_multicast(from, to, full.at(0), j);
            }
            24 => k.range("i", i, j.min(i + 2)).step(n).for_each(|at| _ = (at * m).to_data()),
            25 => k.sync_named(i, n),
            26 => k.mma(x, y, pick(&self.registers, b)),
            _ => k.sync_block(),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: seeded().cases * 8, ..seeded() })]

    #[test]
    fn nothing_panics(calls in vec([0..1000_usize, 0..1000, 0..1000, 0..1000], 1..10), n in 0..1000_usize) {
        let atom = "SM80_16x8x16_F32F16F16F32_TN".parse::<Mma>()?.operand(MmaOperand::A)?;
        let rake = ThreadMap::stripmined([16, 8]).threads(128).build()?;
        let (k, layouts) = (Kernel::builder("wild", 128), LAYOUTS.map(layout));
        let ([extent], tile) = (k.extents(["n"]), [16, 16]);
        let views = vec![
            k.input("src", Element::F16, [extent, k.index(16)]).tile(tile, [0, 0]),
            k.output("dst", Element::F16, tile).tile(tile, [0, 0]),
            k.shared("tile", Element::F16, &layout("(16,16):(16,1)")),
        ];
        let registers = vec![k.load(&atom, views[0]), k.load(&rake, views[0])];
        let mut stock = Stock { k: &k, indices: vec![k.index(0), k.thread(), k.warp(), extent], views, registers };
        calls.into_iter().for_each(|call| stock.call(call, &[&atom, &rake], &layouts.each_ref()));
        if let Ok(kernel) = k.finish() {
            let claim = n.is_multiple_of(3).then(|| Claim::each("dst", |at: [_; 2]| element("src", at)));
            let proof = claim.into_iter().fold(Proof::new().launch(&kernel, [number(n / 3)]), Proof::claim);
            let shuffled = scheduled(proof.clone(), Schedule::Shuffled(n as u64));
            let (outcome, plain) = (proof.clone().run(), plainly(proof).run());
            prop_assert_eq!(outcome.is_ok(), shuffled.run().is_ok());
            prop_assert_eq!(report(&outcome), report(&plain));
        }
    }
}
