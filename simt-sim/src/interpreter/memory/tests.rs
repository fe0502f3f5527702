//! Holds the packed memories to models that keep each cell by itself.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use warpmap_layout::Element;

use super::{CHUNK, Shared, layer::Layer, store::PAGE};
use crate::{
    domain::{Cell, Progression, ZERO},
    ir::Id,
};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_layer_gives_back_each_cell_and_its_writer(writes in vec((0..3 * PAGE, 0..2 * PAGE, 0..3 as Cell, 0..3_u32), 1..12)) {
        let mut layer = Layer::default();
        let mut plain = [None; 3 * PAGE];
        for (at, count, step, writer) in writes {
            let start = if count >= PAGE { at / PAGE * PAGE } else { at };
            let end = (start + 1).next_multiple_of(PAGE).min(start + count + 1);
            let cell = |number: usize| (number as Cell * step) ^ Cell::from(number % PAGE + PAGE == count && writer == 0);
            layer.write(start, &(start..end).map(cell).collect::<Vec<_>>(), writer);
            (start..end).for_each(|number| plain[number] = Some((cell(number), writer)));
        }
        let alike = |a: Cell, b: Cell| a / 80 == b / 80;
        let mut spans = vec![];
        layer.cut(Id::new(0), alike, &mut spans);
        let mut cut = [None; 3 * PAGE];
        for span in spans {
            for (index, number) in span.numbers.enumerate() {
                prop_assert!(alike(span.cells.first, span.cells.at(index)));
                prop_assert_eq!(cut[number as usize].replace((span.cells.at(index), span.writer)), None);
            }
        }
        prop_assert_eq!(cut, plain);
        prop_assert_eq!(std::array::from_fn(|number| layer.get(number)), plain.map(|written| Some(written?.0)));
    }

    #[test]
    fn packing_changes_no_cell(steps in vec((0..16_usize, 0..4_usize, 0..5_usize, 0..32_usize), 1..60)) {
        const COUNT: usize = CHUNK / 2;
        let (mut shared, mut plain) = (Shared::new(16 * CHUNK, [Element::F16].into_iter(), true), [[ZERO; COUNT]; 16]);
        for (chunk, kind, step, place) in steps {
            let cells = Progression { first: 100 * chunk as Cell, step: [1, 1, 0, Cell::MAX, 1 << 63][step] };
            let (old, whole) = (plain[chunk], &mut plain[chunk]);
            cells.fill(whole);
            match kind {
                0 if place % 2 == 0 => shared.write_row(Element::F16, [chunk * CHUNK].into_iter(), cells),
                0 => shared.write_chunks(Element::F16, [(chunk * CHUNK, cells)].into_iter()),
                1 => {
                    whole.get_mut(place).into_iter().for_each(|cell| *cell ^= 4);
                    shared.write(Element::F16, chunk * CHUNK, whole);
                }
                2 => {
                    *whole = old;
                    whole[place % COUNT] = 7;
                    shared.write(Element::F16, chunk * CHUNK + place % COUNT * 2, &[7]);
                }
                _ => for (chunk, whole) in plain.iter_mut().enumerate() {
                    Progression { first: 100 * chunk as Cell, ..cells }.fill(whole);
                    shared.write(Element::F16, chunk * CHUNK, whole);
                },
            }
            for (chunk, whole) in plain.iter().enumerate() {
                let mut read = [ZERO; COUNT];
                shared.read(Element::F16, chunk * CHUNK + place % COUNT * 2, &mut read[place % COUNT..]);
                prop_assert_eq!(&read[place % COUNT..], &whole[place % COUNT..]);
            }
            let core = shared.core(Element::F16, &std::array::from_fn(|row| (row * CHUNK) as u32));
            prop_assert!(core.is_some() || kind < 3 || step == 4);
            for (core, row, column) in itertools::iproduct!(core, 0..8, 0..COUNT) {
                prop_assert_eq!(core.at(row, column), plain[row][column]);
            }
        }
    }
}
