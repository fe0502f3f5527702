//! What the report page shows, against the simulator's report.

use serde_json::json;
use warpmap::{Spot, picture::report_page};

use crate::{
    chromium::Chromium,
    grid::Grid,
    transpose::{self, PLAIN, SWIZZLED},
};

#[test]
#[ignore = "needs Chromium"]
fn the_path_has_each_hop_of_the_run() {
    let report = transpose::report(SWIZZLED, true);
    let mut browser = Chromium::showing(&report_page("transpose", &report));
    assert_eq!(browser.text("#verdict"), "✓ proved");
    let spots: Vec<_> = report.path().iter().map(|hop| hop.spot.to_string().replace('`', "")).collect();
    assert!(spots.len() > 2, "{spots:?}");
    assert_eq!(browser.evaluate("[...document.querySelectorAll('.spot')].map((spot) => spot.innerText)"), json!(spots));
    assert_eq!(Grid::first([4, 16]).read(&mut browser, [7 % 4, 40 % 16]), "row 7, column 40");
}

#[test]
#[ignore = "needs Chromium"]
fn a_finding_is_drawn_where_the_simulator_found_it() {
    let race = transpose::report(SWIZZLED, false);
    let mut browser = Chromium::showing(&report_page("transpose", &race));
    let Some(Spot::Shared { layout, offset, .. }) = race.findings()[0].spot() else { panic!("{race}") };
    let [row, column] = layout.coordinate_of(*offset).unwrap().unwrap();
    let expected = format!("row {row}, column {column}\noffset {offset}, bank {}", offset % 32);
    assert_eq!(browser.text("#verdict"), "✗ not proved");
    assert_eq!(Grid::first([8, 16]).read(&mut browser, [row % 8, column % 16]), expected);

    let slow = transpose::report(PLAIN, true);
    let mut browser = Chromium::showing(&report_page("transpose", &slow));
    let (finding, chart) = (&slow.findings()[0], Grid { nth: 1, extent: [32, 32] });
    let (access, thread) = (finding.access().unwrap(), finding.places()[0].threads().last().unwrap());
    let readout = chart.read(&mut browser, [31, access.banks(31).unwrap().start as i64]);
    assert!(readout.contains(&format!("byte {}\nthread {thread} ", access.address(31).unwrap())), "{readout}");
}
