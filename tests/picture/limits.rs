//! Large tiles, and picks that mean nothing.

use warpmap::{
    Element,
    access::Access,
    picture::{PictureError, View},
};

use crate::{layout, tv};

#[test]
fn the_page_of_a_128_by_256_tile_is_under_2_mb() {
    let (tile, map) = (layout("Sw<2,0,8> o (128,256):(256,1)"), tv("(256,128):(1,256)", [128, 256]));
    let load = Access::mapped("ld.b32".parse().unwrap(), &map);
    for view in [View::layout(&tile), View::map(&map), View::banks(&tile, Element::F32, &load)] {
        let picture = view.draw().unwrap();
        let bytes = picture.to_html().len();
        assert!(bytes < 2_000_000 && !picture.to_svg().contains("cropped"), "{bytes} bytes for {picture:?}");
    }
}

#[test]
fn a_huge_layout_is_cropped_round_the_picked_element() {
    let huge = layout("(1048576,1048576):(1048576,1)");
    let picture = View::layout(&huge).at([1000, 1048575]).draw().unwrap();
    assert!(picture.to_svg().contains("cropped to row 768–1023 of 1048576, column 1048320–1048575 of 1048576"));
    assert!(picture.to_string().contains("row 1000, column 1048575: offset 1049624575"), "{picture}");
}

#[test]
fn a_huge_map_is_refused() {
    let huge = tv("(1024,1048576):(1,1024)", [1024, 1048576]);
    assert!(matches!(View::map(&huge).draw(), Err(PictureError::TooLarge { touches: 1073741824, .. })));
}

#[test]
fn extreme_offsets_and_coordinates_are_drawn() {
    for text in ["1:0", "(2,2):(0,0)", "(2,2):(-4611686018427387903,4611686018427387903)"] {
        let picture = View::layout(&layout(text)).element(Element::F32).at([0, 0]).draw().unwrap();
        assert!(picture.to_string().contains("offset 0; bank 0"), "{picture}");
    }
    let astray = tv("(2,2):(-4611686018427387903,4611686018427387903)", [1, 1]);
    assert!(View::map(&astray).draw().unwrap().to_string().contains("2 outside"));
}

#[test]
fn a_pick_must_exist() {
    let (tile, map) = (layout("(4,8):(8,1)"), tv("(4,4):(4,1)", [2, 8]));
    let refusal = |view: View| view.draw().unwrap_err().to_string();
    assert!(refusal(View::layout(&tile).at([4, 0])).contains("(4,0) is outside the tile of 4 × 8"));
    assert!(refusal(View::map(&map).at([0, -1])).contains("outside the tile"));
    assert!(refusal(View::map(&map).thread(4)).contains("the threads are 0 to 3"));
    assert!(refusal(View::layout(&tile).thread(0)).contains("a layout has no threads"));
}
