//! How maps and matrix walks become instructions.

use itertools::Itertools;
use warpmap_layout::{
    Element,
    access::{Access, AccessError, Instruction, Usage},
};

use crate::{layout, mapped, matrices};

fn cost(access: &Access, tile: &str, element: Element) -> (u32, u32) {
    let cost = access.check(&layout(tile), element).unwrap().cost().unwrap();
    (cost.wavefronts(), cost.ideal())
}

fn instructions(access: &Access, tile: &str, element: Element) -> Vec<Instruction> {
    access.instructions(&layout(tile), element).unwrap().try_collect().unwrap()
}

#[test]
fn a_swizzle_must_read_the_bits_that_tell_rows_apart() {
    for (swizzle, wavefronts) in [("0,0,0", 32), ("2,3,3", 8), ("3,4,3", 8), ("3,3,3", 4)] {
        let tile = format!("Sw<{swizzle}> o 0 o (128,64):(64,1)");
        assert_eq!(cost(&matrices("ldmatrix.x4"), &tile, Element::F16), (wavefronts, 4), "{tile}");
    }
}

#[test]
fn matrices_reach_every_row_of_16_bytes_once() {
    for op in ["ldmatrix.x1", "stmatrix.x2", "ldmatrix.x4.trans"] {
        let all = instructions(&matrices(op), "(24,21):(1,24)", Element::F16);
        let starts = all.iter().flat_map(|instruction| (0..32).filter_map(|lane| instruction.coordinate(lane)));
        let rows = [0, 8, 16].into_iter().cartesian_product(0..21).map(<[i64; 2]>::from);
        assert_eq!(starts.sorted().collect_vec(), rows.collect_vec(), "{op}");
    }
}

#[test]
fn a_map_repeats_over_the_tile_and_idles_beyond_its_edge() {
    let all = instructions(&mapped("ld.b32", "(32,1):(1,0)", [32, 1]), "(40,2):(2,1)", Element::F32);
    let active = all.iter().map(|instruction| (0..32).filter_map(|lane| instruction.coordinate(lane)).count());
    assert_eq!(active.collect_vec(), [32, 32, 8, 8]);
    assert_eq!(all[3].to_string(), "warp 0, access 0, in the repeat at (32,1)");
    assert_eq!(all[3].access().address(7), Some(4 * (39 * 2 + 1)));
}

#[test]
fn a_conflict_in_a_later_repeat_is_found() {
    // The swizzle leaves rows 0 to 31 alone, and spoils what the padding did for the others.
    let (column, tile) = (mapped("ld.b32", "(32,1):(1,0)", [32, 1]), "Sw<1,0,11> o 0 o (64,32):(33,1)");
    let Usage::Shared(worst) = column.check(&layout(tile), Element::F32).unwrap() else { panic!() };
    assert_eq!((worst.access().cost().conflicts(), worst.coordinate(0).unwrap()[0]), (1, 32));
}

#[test]
fn a_vector_must_be_whole_contiguous_and_aligned() {
    let rows = mapped("st.b128", "((4,8),8):((64,1),8)", [8, 32]);
    assert_eq!(cost(&rows, "(8,32):(32,1)", Element::F16), (4, 4));
    for (access, tile, reason) in [
        (
            &rows,
            "(8,32):(1,8)",
            "lane 0 has a vector that is not contiguous: (0,1) at offset 8 follows (0,0) at offset 0",
        ),
        (&rows, "Sw<1,2,3> o 0 o (8,32):(32,1)", "lane 4 has a vector that is not contiguous"),
        (&rows, "(8,32):(36,1)", "lane 4 is misaligned"),
        (&rows, "(8,28):(32,1)", "lane 3, the vector at (0,24) crosses the edge"),
        (&mapped("st.b128", "(32,4):(4,1)", [128, 1]), "128:1", "each thread of the map has 4"),
    ] {
        let error = access.check(&layout(tile), Element::F16).unwrap_err();
        assert!(matches!(&error, AccessError::Unaddressable(text) if text.contains(reason)), "{tile}: {error}");
    }
}

#[test]
fn what_is_too_large_to_enumerate_is_refused() {
    let too_large =
        |access: Access, tile| matches!(access.check(&layout(tile), Element::F32), Err(AccessError::TooLarge { .. }));
    assert!(too_large(matrices("ldmatrix.x4"), "(1048576,1048576):(1048576,1)"));
    assert!(too_large(mapped("ld.b32", "(32,1099511627776):(1,0)", [32, 1]), "32:1"));
}
