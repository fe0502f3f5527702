//! Each view, held as text and as SVG.

use std::array;

use insta::assert_snapshot;
use warpmap::{
    Element, FragmentIterator,
    access::{Access, WarpAccess},
    picture::{Picture, View},
};

use crate::{layout, tv};

fn hold(name: &str, picture: &Picture) {
    assert_snapshot!(format!("{name}_terminal"), picture);
    // One snapshot holds the style sheet for all.
    assert_snapshot!(format!("{name}_svg"), picture.to_svg().split_once("</defs>").unwrap().1);
}

#[test]
fn a_layout_has_its_nesting_ruled() {
    let nested = layout("((2,2),(2,2,2)):((1,4),(2,8,16))");
    hold("layout", &View::layout(&nested).at([1, 5]).draw().unwrap());
}

#[test]
fn elements_that_share_an_offset_are_marked() {
    assert_snapshot!(View::layout(&layout("(3,4):(3,1)")).draw().unwrap());
}

#[test]
fn missed_repeated_and_outside_elements_are_marked() {
    hold("faulty_map", &View::map(&tv("(4,(2,2)):(1,(2,20))", [4, 5])).draw().unwrap());
}

#[test]
fn a_picked_thread_stands_alone() {
    hold("picked_thread", &View::map(&tv("(4,4):(4,1)", [2, 8])).thread(2).draw().unwrap());
}

#[test]
fn an_mma_has_b_over_c() {
    hold("mma", &View::mma(&"SM70_8x8x4_F32F16F16F32_TN".parse().unwrap()).at([1, 0]).draw().unwrap());
}

#[test]
fn a_vector_shares_one_box_and_the_contiguous_axis_runs_across() {
    let map = "PitchLinearStripminedThreadMap<PitchLinearShape<16,3>,8,4>".parse().unwrap();
    hold("vectors", &View::map(&map).at([6, 1]).draw().unwrap());
}

#[test]
fn threads_beyond_the_depth_of_the_tile_get_a_panel_of_their_own() {
    assert_snapshot!(View::map(&"TileTraitsStrideMajor<Shape<1,8,3>,8>".parse().unwrap()).draw().unwrap());
}

#[test]
fn registers_that_overlap_or_leave_their_fragment_are_marked() {
    let iterator = FragmentIterator::new(Element::F32, 8, [1, 2, 1, 2], 2).unwrap();
    let [mended, faulty] = [View::fragment, View::fragment_v1_0].map(|view| view(&iterator).draw().unwrap());
    assert_snapshot!(mended.above(faulty).above(View::fragment(&iterator.with_offset(3)).draw().unwrap()));
}

#[test]
fn colliding_lanes_pile_up_in_their_bank() {
    let load = Access::matrices("ldmatrix.x1".parse().unwrap()).unwrap();
    hold("banks", &View::banks(&layout("(8,16):(16,1)"), Element::F16, &load).draw().unwrap());
}

#[test]
fn an_access_that_cannot_be_made_says_why() {
    let load = Access::matrices("ldmatrix.x1".parse().unwrap()).unwrap();
    let picture = View::banks(&layout("(8,8):(9,1)"), Element::F16, &load).draw().unwrap().to_string();
    assert!(picture.contains("✗ ldmatrix.x1 fails") && picture.contains("lane 1 is misaligned"), "{picture}");
}

#[test]
fn a_chart_has_one_row_for_each_wavefront() {
    for (op, bytes) in [("ld.b8", 1), ("ld.b32", 4), ("ld.b64", 8), ("st.b64", 8), ("ld.b128", 16), ("ldmatrix.x2", 16)]
    {
        for (stride, sharers) in itertools::iproduct!([1, 2, 3, 8, 32], [1, 2]) {
            let addresses = array::from_fn(|lane| Some(lane as i64 / sharers * stride * bytes));
            let access = WarpAccess::new(op.parse().unwrap(), addresses).unwrap();
            let picture = View::warp_access(&access).draw().unwrap().to_terminal(200, warpmap::picture::Styling::Plain);
            let grid = picture.lines().skip_while(|line| !line.starts_with("phase")).skip(1);
            let rows = grid.take_while(|line| !line.is_empty()).filter(|line| !line.contains('─'));
            assert_eq!(rows.count(), access.cost().wavefronts() as usize, "{picture}");
            assert_eq!(picture.contains('!'), access.cost().conflicts() > 0, "{picture}");
        }
    }
}

#[test]
fn differences_are_marked_on_both_sides() {
    let [plain, swizzled] = ["(4,4):(4,1)", "Sw<1,0,2> o (4,4):(4,1)"].map(|text| View::layout(&layout(text)).draw());
    hold("differences", &plain.unwrap().beside(swizzled.unwrap()));
}

#[test]
fn equal_functions_agree_and_larger_tiles_differ() {
    let compare = |left: &str, right: &str| {
        let [left, right] = [left, right].map(|text| View::layout(&layout(text)).draw().unwrap());
        left.beside(right).to_string()
    };
    assert!(compare("(4,4):(1,4)", "((2,2),4):((1,2),4)").contains("the two agree on all 16 elements"));
    assert!(compare("(4,4):(1,4)", "(4,5):(1,4)").contains("the two differ in 4 of 20 elements"));
}
