//! What each of the three forms promises.

use insta::assert_snapshot;
use warpmap::{
    Element,
    access::Access,
    picture::{Styling, View},
};

use crate::{layout, tv};

#[test]
fn a_whole_svg_file() {
    assert_snapshot!(View::layout(&layout("(1,2):(0,1)")).draw().unwrap().to_svg());
}

#[test]
fn colours_in_a_terminal() {
    let picture = View::layout(&layout("(2,3):(2,1)")).draw().unwrap();
    assert_snapshot!(picture.to_terminal(80, Styling::Ansi).replace('\x1b', "␛"));
}

#[test]
fn text_fits_the_terminal_and_says_when_it_is_cropped() {
    let (tile, map) = (layout("((8,16),(8,8)):((64,512),(1,8))"), tv("(128,32):(32,1)", [64, 64]));
    let mma = "SM90_64x64x16_F32F16F16_RS".parse().unwrap();
    let load = Access::matrices("ldmatrix.x4".parse().unwrap()).unwrap();
    for view in [View::layout(&tile), View::map(&map), View::banks(&tile, Element::F16, &load), View::mma(&mma)] {
        let alone = view.draw().unwrap();
        for (picture, width) in itertools::iproduct!([alone.clone().beside(alone.clone()), alone], [20, 47, 80, 133]) {
            let text = picture.to_terminal(width, Styling::Plain);
            assert!(text.lines().all(|line| line.chars().count() <= width), "wider than {width}:\n{text}");
            assert!(text.contains("cropped to") && !text.contains('\x1b'), "{text}");
        }
    }
    assert!(!View::layout(&layout("(8,8):(8,1)")).draw().unwrap().to_string().contains("cropped"));
}

#[test]
fn a_crop_keeps_what_is_picked_or_wrong() {
    let tile = layout("(128,256):(256,1)");
    assert!(View::layout(&tile).at([127, 200]).draw().unwrap().to_string().contains("[32712]"));
    let short = tv("(128,127):(1,128)", [128, 128]);
    assert!(View::map(&short).draw().unwrap().to_string().contains("       ×\n"));
    assert!(View::map(&tv("(128,128):(128,1)", [128, 128])).thread(100).draw().unwrap().to_string().contains("T100:0"));
}

#[test]
fn a_name_stays_text() {
    let picture = View::layout(&layout("2:1")).title("a<b & </script><i>\x1b[2J").draw().unwrap();
    for markup in [picture.to_svg(), picture.to_html()] {
        assert!(markup.contains("a&#60;b &#38; &#60;/script&#62;&#60;i&#62;") && !markup.contains("<i>"));
    }
    assert!(!picture.to_svg().contains('\x1b'));
    assert!(picture.to_string().starts_with("a<b & </script><i> [2J\n"));
}
