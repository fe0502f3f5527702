//! The search for layouts without conflicts. Every answer is checked apart from the search.

use std::array;

use itertools::Itertools;
use proptest::{prelude::*, test_runner::RngSeed};
use warpmap_layout::{
    Element, Layout,
    access::{Access, Fix, Major, Width},
};

use crate::{layout, mapped, matrices};

#[track_caller]
fn checked_fix(tile: &Layout, element: Element, accesses: &[Access]) -> Option<Fix> {
    let fix = Fix::search(tile, element, accesses).unwrap()?;
    for found in [fix.layout()].into_iter().chain(fix.padded()) {
        assert_eq!((found.extent(), found.is_injective()), (tile.extent(), Ok(true)), "{found}");
        assert!(accesses.iter().all(|access| access.check(found, element).unwrap().is_conflict_free()), "{found}");
    }
    assert_eq!(fix.bytes(), (fix.layout().offsets().max().unwrap() + 1) * element.bytes());
    Some(fix)
}

#[track_caller]
fn advice(tile: &str, element: Element, accesses: &[Access]) -> String {
    checked_fix(&layout(tile), element, accesses).map_or("none".into(), |fix| fix.to_string())
}

fn row_and_column() -> [Access; 2] {
    [mapped("st.b32", "(32,1):(1,0)", [1, 32]), mapped("ld.b32", "(32,1):(1,0)", [32, 1])]
}

#[test]
fn usual_tiles_get_the_swizzles_that_people_use() {
    let fix = advice("(32,32):(32,1)", Element::F32, &row_and_column());
    assert_eq!(fix, "use Sw<5,0,5> o 0 o (32,32):(32,1), or pad each row: (32,32):(33,1), 124 bytes more");
    for (tile, swizzle) in [
        ("(128,16):(16,1)", "Sw<1,3,3>"),
        ("(128,32):(32,1)", "Sw<2,3,3>"),
        ("(128,32):(1,128)", "Sw<3,3,4>"),
        ("(128,32,3):(32,1,4096)", "Sw<2,3,3>"),
    ] {
        let fix = advice(tile, Element::F16, &[matrices("ldmatrix.x4")]);
        assert!(fix.starts_with(&format!("use {swizzle} o 0 o {tile}, or pad")), "{fix}");
    }
}

#[test]
fn a_swizzle_moves_the_same_bytes_at_any_width() {
    for (bits, found) in [(4, "Sw<3,5,3> o 0 o (8,256):(256,1)"), (64, "Sw<3,1,3> o 0 o (8,16):(16,1)")] {
        let (tile, width) = (Layout::row_major([8, 1024 / bits]).unwrap(), Width::from_bits(bits).unwrap());
        let fix = Fix::search(&tile, width, &[matrices("ldmatrix.x4")]).unwrap().unwrap();
        assert_eq!((fix.layout(), fix.bytes()), (&layout(found), 1024));
    }
}

#[test]
fn a_layout_that_serves_is_kept_unless_it_wastes_bytes() {
    let load = [matrices("ldmatrix.x4")];
    assert_eq!(advice("(16,(8,8)):(8,(1,128))", Element::F16, &load), "use (16,(8,8)):(8,(1,128))");
    assert!(advice("(16,64):(72,1)", Element::F16, &load).starts_with("use Sw<3,3,3> o 0 o (16,64):(64,1),"));
}

#[test]
fn head_sizes_that_are_no_power_of_two_need_no_padding() {
    let accesses = [mapped("cp.async.b128", "((2,16),8):((128,1),16)", [16, 16]), matrices("ldmatrix.x4")];
    for head in [48, 80, 96, 112, 160, 192] {
        let fix = checked_fix(&Layout::row_major([48, head]).unwrap(), Element::F16, &accesses).unwrap();
        assert_eq!(fix.bytes(), 48 * head * 2, "{fix}");
    }
}

#[test]
fn padding_aligns_rows_that_nothing_else_can() {
    let [row, _] = row_and_column();
    let first_pair = Access::explicit("ld.b64".parse().unwrap(), [array::from_fn(|lane| Some([lane as i64, 0]))]);
    assert_eq!(advice("(32,5):(5,1)", Element::F32, &[row, first_pair]), "use (32,5):(6,1), with 124 bytes of padding");
}

#[test]
fn vectors_decide_which_elements_are_neighbours() {
    let down_columns = mapped("st.b128", "(32,4):(4,1)", [32, 4]);
    assert_eq!(advice("(32,32):(32,1)", Element::F32, &[down_columns]), "use (32,32):(1,32)");
    let mma_fragment = mapped("ld.b128", "((4,8),(2,2,2)):((32,1),(16,8,128))", [16, 16]);
    let fix = checked_fix(&layout("(32,32):(32,1)"), Element::F16, &[mma_fragment]).unwrap();
    assert_eq!(fix.bytes(), 2048);
}

#[test]
fn hopper_gets_its_widest_swizzle_and_pages() {
    let hopper = |major| [Access::tma(), Access::wgmma(major), matrices("ldmatrix.x4")];
    for (tile, major, fix) in [
        ("(64,128):(128,1)", Major::K, "use Sw<3,3,3> o 0 o (64,(64,2)):(64,(1,4096))"),
        ("(64,96):(96,1)", Major::K, "use Sw<2,3,3> o 0 o (64,(32,3)):(32,(1,2048))"),
        ("(24,16):(1,24)", Major::Mn, "use ((8,3),16):((1,128),8)"),
        ("Sw<3,4,3> o 0 o (64,64,3):(64,1,4096)", Major::K, "use Sw<3,3,3> o 0 o (64,64,3):(64,1,4096)"),
        ("(60,64):(64,1)", Major::K, "none"),
    ] {
        assert_eq!(advice(tile, Element::F16, &hopper(major)), fix);
    }
}

#[test]
fn says_so_when_nothing_serves() {
    // Vectors of four floats leave a column only 8 banks.
    let [_, column] = row_and_column();
    let rows = mapped("st.b128", "((8,4),4):((16,1),4)", [4, 32]);
    assert_eq!(advice("(32,32):(32,1)", Element::F32, &[rows, column.clone()]), "none");
    assert_eq!(advice("(32,32):(32,1)", Element::F32, &[Access::tma(), column]), "none");
}

/// A warp whose lanes, and each lane's values after its vector, take any of the 12 bits of a 64x64 tile's index.
fn any_warp(op: &'static str, vector_bits: usize) -> impl Strategy<Value = Access> {
    let bits = (0..12).filter(|bit| !(6..6 + vector_bits).contains(bit)).map(|bit| 1 << bit).collect_vec();
    Just(bits).prop_shuffle().prop_map(move |bits| {
        let values = (0..vector_bits).map(|bit| 64 << bit).chain(bits[5..].iter().copied()).join(",");
        let text = format!("((2,2,2,2,2),(2,2,2,2,2,2,2)):(({}),({values}))", bits[..5].iter().join(","));
        mapped(op, &text, [64, 64])
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Two subspaces of equal dimension have a common complement, so such a layout always exists.
    #[test]
    fn any_two_warps_of_one_width_need_no_padding(
        accesses in prop_oneof![
            [any_warp("st.b32", 0), any_warp("ld.b32", 0)],
            [any_warp("st.b64", 1), any_warp("ld.b64", 1)],
            [any_warp("st.b128", 2), any_warp("ld.b128", 2)],
        ]
    ) {
        let fix = checked_fix(&layout("(64,64):(64,1)"), Element::F32, &accesses);
        prop_assert_eq!(fix.map(|fix| fix.bytes()), Some(64 * 64 * 4));
    }
}
