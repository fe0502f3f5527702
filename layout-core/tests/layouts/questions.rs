//! Questions that answer with a witness, against enumeration.

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use warpmap_layout::{Axis, Layout, ThreadMap, internal, strategies::*};

use crate::{laws::any_chain, parse, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn collisions_and_holes_are_real(a in prop_oneof![any_chain(), bijective_layout()]) {
        let offsets = a.offsets().counts();
        match a.collision()? {
            Some([i, j]) => prop_assert!(i < j && a.at(i)? == a.at(j)?),
            None => prop_assert_eq!(offsets.len() as i64, a.size()),
        }
        let hole = (0..a.size()).find(|offset| !offsets.contains_key(offset));
        prop_assert_eq!((a.hole()?, a.is_bijective()?), (hole, hole.is_none()));
        prop_assert_eq!(Some(a.bounds()?.into_inner()), a.offsets().minmax().into_option());
    }

    #[test]
    fn offsets_lead_back_to_an_index(a in any_chain(), index: prop::sample::Index, nearby in -3..=3_i64) {
        let offset = a.at(index.index(a.size() as usize) as i64)? + nearby;
        let back = a.index_of(offset)?.map(|index| a.at(index)).transpose()?;
        prop_assert_eq!(back, a.offsets().find(|&other| other == offset));
    }

    #[test]
    fn differences_are_real(a in any_chain(), swizzle in swizzle(), b in layout()) {
        let twice = a.swizzled(swizzle)?.swizzled(swizzle)?;
        let restrided = Layout::compact(a.size())?.then(0, &b)?;
        for b in [a.swizzled(swizzle)?, twice, a.unswizzled(), a.transposed(), restrided] {
            match a.difference(&b)? {
                Some(index) => prop_assert_ne!(a.at(index)?, b.at(index)?),
                None => prop_assert!((0..a.size()).all(|index| a.at(index) == b.at(index))),
            }
        }
    }

    #[test]
    fn kernels_see_the_same_offsets(a in any_chain()) {
        warpmap_layout::laws::indexes_like(&a, |row, column| internal::offset(&a, [row, column]))?;
    }

    #[test]
    fn thread_value_maps_agree_with_their_layouts(
        a in prop_oneof![any_chain(), bijective_layout()],
        rows in 1..13_i64,
        copies in 1..3_i64,
    ) {
        let a = Layout::join([&Layout::strided(copies, 0)?, &a]).unwrap_or(a);
        let columns = (a.size() / copies / rows).max(1);
        let map = ThreadMap::thread_value(&a, [rows, columns])?;
        for (touch, offset) in map.touches().zip_eq(a.offsets()) {
            prop_assert_eq!(touch.coordinate, [offset.rem_euclid(rows), offset.div_euclid(rows)]);
        }
        let inside = a.offsets().filter(|offset| (0..rows * columns).contains(offset)).counts();
        let (touches, distinct, coverage) = (inside.values().sum::<usize>() as i64, inside.len() as i64, map.coverage()?);
        let expected = [rows * columns - distinct, touches - distinct, a.size() - touches];
        prop_assert_eq!([coverage.missed, coverage.repeated, coverage.outside], expected);
        let uniform = inside.values().all_equal_value().ok().filter(|_| coverage.missed == 0);
        prop_assert_eq!(coverage.copies, uniform.map(|&copies| copies as i64));
        prop_assert_eq!(map.holders([0, 0])?.len(), inside.get(&0).copied().unwrap_or(0));
    }
}

#[test]
fn coverage_shows_each_fault() {
    let coverage = |text| parse::<ThreadMap>(text).coverage().unwrap();
    assert_eq!(coverage("TileTraitsWarpRake<Shape<1,6,64>,128>").first_missed, Some(([4, 0], 0)));
    let outside = coverage("PitchLinearStripminedThreadMap<PitchLinearShape<32,6>,128>").first_outside.unwrap();
    assert_eq!((outside.thread, outside.access, outside.coordinate), (64, 1, [0, 6]));
    for text in ["tv((4,2):(1,3),(7,1))", "tv((4,2):(1,0),(4,1))"] {
        let [first, second] = coverage(text).first_repeated.unwrap();
        assert!(first != second && first.coordinate == second.coordinate);
    }
}

#[test]
fn a_vector_stops_at_padding_a_swizzle_or_the_wrong_axis() {
    let copy: ThreadMap = parse("PitchLinearWarpRakedThreadMap<PitchLinearShape<32,32>,128,PitchLinearShape<4,8>,8>");
    let width = |map: &ThreadMap, layout| {
        let width = map.vector_width(&parse(layout)).unwrap();
        (width.elements, width.obstacle.map(|touch| touch.coordinate))
    };
    assert_eq!(width(&copy, "Sw<2,3,3> o (64,32):(32,1)"), (8, None));
    assert_eq!(width(&copy, "(32,64):(1,32)"), (8, None));
    assert_eq!(width(&copy, "(32,32):(36,1)"), (4, Some([0, 1])));
    assert_eq!(width(&copy, "Sw<2,1,4> o (32,32):(32,1)").0, 2);
    assert_eq!(width(&copy, "(32,30):(32,1)"), (2, Some([30, 0])));
    assert_eq!(width(&parse("make_tiled_copy((16,8):(8,1),(1,8):(0,1))"), "(16,64):(1,16)").0, 1);
}

#[test]
fn the_contiguous_axis_is_found_before_any_swizzle() {
    let axis = |text| parse::<Layout>(text).contiguous_axis();
    assert_eq!(
        ["(4,8):(1,4)", "8:1", "(4,8):(-1,4)", "(4,8):(3,0)", "Sw<3,0,-3> o (8,8):(1,8)"].map(axis),
        [Axis::Row; 5]
    );
    assert_eq!(["(4,8):(8,1)", "(1,8):(1,2)", "(4,(1,8)):(8,(64,1))"].map(axis), [Axis::Column; 3]);
    for (name, stages) in iproduct!(["Crosswise<16,32>", "Congruous<16,64>"], 1..=5) {
        let of = |order, extent| {
            let class: warpmap_layout::CutlassLayout = parse(&format!("{order}TensorOpMultiplicand{name}"));
            class.layout(extent).unwrap().contiguous_axis()
        };
        assert_eq!([of("RowMajor", [9, 64 * stages]), of("ColumnMajor", [64 * stages, 9])], [Axis::Column, Axis::Row]);
    }
}
