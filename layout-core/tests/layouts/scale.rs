//! Layouts far past the limit of enumeration: any answer here came from structure.

use warpmap_layout::{CutlassLayout, Layout, LayoutError, Orientation, ThreadMap};

use crate::{eval, parse};

const HUGE: &str = "(1048576,1048576):(1048576,1)";

#[test]
fn laws_are_decided_for_2_to_the_40_elements() {
    let swizzled = format!("Sw<3,3,17> o 0 o {HUGE}");
    let cases = [
        (format!("composition({HUGE},{HUGE})"), "(1048576,1048576):(1,1048576)"),
        (format!("zipped_divide({HUGE},(128,64))"), "((128,64),(8192,16384)):((1048576,1),(134217728,64))"),
        (format!("logical_product({HUGE},4:2)"), "((1048576,1048576),4):((1048576,1),2199023255552)"),
        (format!("left_inverse({HUGE})"), HUGE),
        (format!("max_common_vector({HUGE},{HUGE})"), "1099511627776"),
        (format!("upcast<8>({swizzled})"), "Sw<3,0,17> o 0 o (1048576,131072):(131072,1)"),
        (format!("cosize({swizzled})"), "1099511627776"),
        (format!("right_inverse({swizzled})"), "Sw<3,0,-23> o 0 o (1048576,1048576):(1048576,1)"),
        (format!("left_inverse({swizzled})"), "Sw<3,0,-23> o 0 o (1048576,1048576):(1048576,1)"),
        (format!("composition({HUGE},{swizzled})"), "Sw<3,0,-23> o 0 o (1048576,1048576):(1,1048576)"),
        ("composition(8:2,Sw<3,3,3> o (12884901888,64):(64,1))".into(), "Sw<3,4,3> o 0 o (12884901888,64):(128,2)"),
        ("cosize(Sw<2,2,3> o (34359738371,20):(32,1))".into(), "1099511627868"),
        ("composition((8,137438953472):(137438953472,1),6:3)".into(), "(3,2):(412316860416,137438953473)"),
    ];
    for (text, expected) in cases {
        assert_eq!(eval(&text), expected, "{text}");
    }
    assert!(eval(&format!("composition({HUGE},(1000000,1000000):(1,1000000))")).contains("fit no layout"));
}

#[test]
fn questions_are_decided_for_2_to_the_40_elements() {
    let three_stages = CutlassLayout::crosswise(Orientation::RowMajor, 16, 32).unwrap().layout([1 << 34, 96]).unwrap();
    for layout in [parse(HUGE), parse(&format!("Sw<3,3,17> o {HUGE}")), three_stages] {
        assert_eq!((layout.is_bijective(), layout.hole()), (Ok(true), Ok(None)), "{layout}");
        assert_eq!(layout.index_of(layout.at(987_654_321_012).unwrap()), Ok(Some(987_654_321_012)));
        assert_eq!(layout.difference(&layout.coalesce()), Ok(None));
        assert!(layout.difference(&layout.transposed()).unwrap().is_some());
        let inverse = layout.left_inverse().unwrap();
        assert_eq!(inverse.at(layout.at(987_654_321_012).unwrap()), Ok(987_654_321_012));
    }
    let overlapping: Layout = parse("(1048576,1048576):(1048575,1)");
    assert_eq!(overlapping.collision(), Ok(Some([1, 1048575 << 20])));
    assert_eq!(parse::<Layout>("(1048576,1048576):(1048577,1)").hole(), Ok(Some(1 << 20)));

    let map = ThreadMap::thread_value(&parse(HUGE), [1 << 30, 1 << 10]).unwrap();
    assert!(map.coverage().unwrap().is_exact());
    assert_eq!(map.holders([(5 << 20) + 7, 0]).unwrap().iter().map(|at| [at.thread, at.access]).next(), Some([5, 7]));
}

#[test]
fn enumeration_stops_at_its_limit_and_says_so() {
    let map: ThreadMap = parse("PitchLinearStripminedThreadMap<PitchLinearShape<65536,65536>,256>");
    let error = map.coverage().unwrap_err();
    assert!(matches!(error, LayoutError::Undecided { .. }));
    assert!(error.to_string().contains(&warpmap_layout::limits::ENUMERATION.to_string()));
}

#[test]
fn overflow_is_an_error() {
    let half = 1_i64 << 62;
    let texts = [
        format!("({half},2):(1,0)"),
        format!("3:{half}"),
        format!("(2,2):({half},-{half})"),
        format!("composition(2:{half},2:4)"),
        format!("composition((2,2):(1,{half}),2:8)"),
        format!("logical_product({half}:1,4:1)"),
        format!("downcast<4>({half}:1)"),
        format!("2:{half} o 4 o 2:1"),
        format!("Sw<1,0,1> o {half} o 2:{half}"),
    ];
    for text in texts {
        assert!(eval(&text).starts_with("error: overflow"), "{text}: {}", eval(&text));
    }
}
