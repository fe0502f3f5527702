//! What pointing and picking show, against the library's values.

use std::collections::BTreeSet;

use serde_json::json;
use warpmap::{Element, Layout, ThreadMap, Touch, access::Access, picture::View};

use crate::{chromium::Chromium, grid::Grid};

fn open(view: View) -> Chromium {
    Chromium::showing(&view.draw().unwrap().to_html())
}

/// Four warps of a tensor-core accumulator.
fn accumulators() -> ThreadMap {
    let layout = "((4,8,2,2),(2,2)):((64,1,16,256),(32,8))".parse().unwrap();
    ThreadMap::thread_value(&layout, [32, 16]).unwrap()
}

fn touched(map: &ThreadMap, wanted: impl Fn(&Touch) -> bool) -> BTreeSet<[i64; 2]> {
    map.touches().filter(wanted).map(|touch| touch.coordinate).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn pointing_reads_the_offset_and_bank_in_small_and_large_tiles() {
    for text in ["Sw<2,2,2> o (16,16):(16,1)", "Sw<3,3,3> o (128,256):(256,1)"] {
        let tile: Layout = text.parse().unwrap();
        let mut browser = open(View::layout(&tile).element(Element::F16));
        let (grid, [rows, columns]) = (Grid::first(tile.extent()), tile.extent());
        for [row, column] in [[0, 0], [3, 9], [rows / 2, 1], [rows - 1, columns - 1]] {
            let offset = tile.offset([row, column]).unwrap();
            let expected = format!("row {row}, column {column}\noffset {offset}, bank {}", offset / 2 % 32);
            assert_eq!(grid.read(&mut browser, [row, column]), expected);
            let point = grid.reach(&mut browser, [row, column]);
            assert_eq!(grid.written_at(&mut browser, point), Some(offset.to_string()));
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_picks_all_that_the_thread_touches() {
    let map = accumulators();
    let (mut browser, grid) = (open(View::map(&map)), Grid::first(map.tile()));
    for cell in [[0, 0], [9, 3], [31, 15]] {
        let Touch { thread, access, .. } = map.holders(cell).unwrap()[0];
        let expected = format!("thread {thread} (warp {}, lane {}), value {access}", thread / 32, thread % 32);
        assert_eq!(grid.read(&mut browser, cell).lines().last(), Some(expected.as_str()));
        let point = grid.reach(&mut browser, cell);
        browser.click(point);
        assert_eq!(grid.lit(&mut browser), touched(&map, |touch| touch.thread == thread));
        assert!(browser.text("[name=picked]").starts_with(&format!("thread {thread}: 4 elements")));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_moves_picks_steps_and_zooms() {
    let map = accumulators();
    let (mut browser, grid) = (open(View::map(&map).thread(70)), Grid::first(map.tile()));
    assert_eq!(grid.lit(&mut browser), touched(&map, |touch| touch.thread == 70));
    let thread = map.holders([1, 2]).unwrap()[0].thread;
    let mut after = |keys: &str| {
        keys.split(' ').for_each(|key| browser.press(key));
        grid.lit(&mut browser)
    };
    assert_eq!(after("ArrowUp ArrowDown ArrowRight ArrowRight Enter"), touched(&map, |touch| touch.thread == thread));
    assert_eq!(after("w"), touched(&map, |touch| touch.thread < 32));
    assert_eq!(after("] ]"), touched(&map, |touch| touch.thread < 32 && touch.access == 1));
    assert_eq!(after("Escape ["), touched(&map, |touch| touch.access == 3));
    assert_eq!(after("Escape"), touched(&map, |_| true));

    browser.evaluate("document.querySelector('[name=warp]').focus()");
    browser.press("2");
    assert_eq!(grid.lit(&mut browser), touched(&map, |touch| touch.thread / 32 == 2));
    browser.evaluate("document.activeElement.blur()");

    let width = grid.bounds(&mut browser)[2];
    browser.press("+");
    assert!(grid.bounds(&mut browser)[2] > 1.2 * width);
    assert!(grid.read(&mut browser, [30, 13]).starts_with("row 30, column 13\n"));
}

#[test]
#[ignore = "needs Chromium"]
fn stepping_shows_each_instruction_with_its_banks() {
    let tile: Layout = "Sw<2,3,3> o (16,64):(64,1)".parse().unwrap();
    let load = Access::matrices("ldmatrix.x4".parse().unwrap()).unwrap();
    let mut browser = open(View::banks(&tile, Element::F16, &load));
    for (step, instruction) in load.instructions(&tile, Element::F16).unwrap().map(Result::unwrap).enumerate() {
        let starts = (0..32).filter_map(|lane| instruction.coordinate(lane));
        let vectors = starts.flat_map(|[row, column]| (column..column + 8).map(move |column| [row, column]));
        assert_eq!(Grid::first(tile.extent()).lit(&mut browser), vectors.collect());

        let access = instruction.access();
        let chart = Grid { nth: 1, extent: [access.cost().wavefronts().into(), 32] };
        let (bank, byte) = (access.banks(0).unwrap().start as i64, access.address(0).unwrap());
        let expected =
            format!("phase 0, bank {bank}\nbyte {byte}\nthread 0 (warp 0, lane 0), instruction {step}\n⚠ conflict");
        assert_eq!(chart.read(&mut browser, [0, bank]), expected);
        browser.press("]");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_name_stays_text_and_the_page_follows_the_colour_scheme() {
    let name = "a<b &amp; </script><script>throw 1</script>";
    let mut browser = open(View::layout(&"(2,2):(1,9007199254740993)".parse().unwrap()).title(name));
    assert_eq!((browser.text("h2"), browser.evaluate("document.title")), (name.to_owned(), json!(name)));
    assert_eq!(Grid::first([2, 2]).read(&mut browser, [0, 1]), "row 0, column 1\noffset 9007199254740993");

    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        browser.evaluate("getComputedStyle(document.querySelector('.texts text')).fill")
    });
    assert_ne!(light, dark);
}
