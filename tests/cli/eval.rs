//! `warpmap eval`.

use warpmap::Layout;

use crate::support::{records, warpmap};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

#[test]
fn gives_cutes_answer_wherever_that_is_lawful() {
    for record in records("layout-core/tests/vectors/algebra.jsonl") {
        let run = warpmap(&["eval", record["expr"].as_str().unwrap()]);
        let answer = (run.status == 0).then(|| run.stdout.trim_end());
        assert!(answer.is_some() || run.status == 2, "{record}\n{run:#?}");
        match (record.get("law"), record.get("lawful")) {
            (None, _) => assert_eq!(answer, record["result"].as_str(), "{record}"),
            (Some(_), None) => assert_ne!(answer, record["result"].as_str(), "{record}"),
            (Some(_), Some(lawful)) => {
                let offsets = |text: &str| layout(text).offsets().collect::<Vec<_>>();
                assert_eq!(answer.map(offsets), lawful.as_str().map(offsets), "{record}");
            }
        }
    }
}

#[test]
fn prints_a_cutlass_layout_as_an_equal_cute_layout() {
    for record in records("layout-core/tests/vectors/layouts.jsonl") {
        let (extent, ldm) = (format!("{}x{}", record["extent"][0], record["extent"][1]), record["ldm"].to_string());
        let run = warpmap(&["eval", record["expr"].as_str().unwrap(), "--extent", &extent, "--ldm", &ldm, "--json"]);
        let offsets: Vec<i64> = layout(run.json()["result"].as_str().unwrap()).offsets().collect();
        assert_eq!(record["offsets"], serde_json::json!(offsets), "{}", record["expr"]);
    }
}

#[test]
fn prints_a_cutlass_map_as_its_thread_value_layout() {
    let run = warpmap(&["eval", "PitchLinearStripminedThreadMap<PitchLinearShape<32,8>,16,4>"]);
    assert_eq!(run.stdout, "(16,(4,4)):(4,(1,64))\n");
}
