//! `warpmap banks`.

use itertools::Itertools;

use crate::support::{records, warpmap};

fn strided(step: usize) -> String {
    (0..32).map(|lane| lane * step).join(",")
}

/// The library's tests hold every record; one in ten shows that the command reports the same.
#[test]
fn reports_the_measured_figures() {
    let all = ["banks", "sectors"].map(|name| records(&format!("layout-core/tests/vectors/{name}.jsonl"))).concat();
    for record in all.iter().step_by(10) {
        let addresses = record["addresses"].as_array().unwrap().iter().join(",").replace("null", "_");
        let run = warpmap(&["banks", record["op"].as_str().unwrap(), &addresses, "--json"]);
        for key in ["wavefronts", "conflicts", "sectors"] {
            assert_eq!(run.json()[key], record[key], "{record}");
        }
        assert_eq!(run.status, i32::from(record["conflicts"].as_u64() > Some(0)), "{record}");
    }
}

#[test]
fn reads_lists_as_people_paste_them() {
    let clean = warpmap(&["banks", "ld.b64", &strided(16)]);
    assert_eq!(clean.status, 1);
    let hex = (0..32).map(|lane| format!("{:#x}", lane * 16)).join(" ");
    for pasted in [format!("[{}]", strided(16).replace(',', ", ")), format!("\u{feff}{},\r\n", strided(16)), hex] {
        assert_eq!(warpmap(&["banks", "ld.b64", &pasted]), clean, "{pasted}");
    }
}

#[test]
fn refuses_what_no_warp_can_run() {
    warpmap(&["banks", "ld.b64", &strided(4)]).assert_refused("lane 1 is misaligned");
    warpmap(&["banks", "ld.b32", "0,4,8"]).assert_refused("32 addresses, not 3");
    warpmap(&["banks", "ld.b32", &strided(4).replace(",8,", ",-8,")]).assert_refused("lane 2 has `-8`");
    warpmap(&["banks", "ld.b33", &strided(4)]).assert_refused("not a known instruction");
}
