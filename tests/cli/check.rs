//! `warpmap check` and `warpmap swizzle`.

use itertools::Itertools;
use serde_json::json;

use crate::support::{Run, command, records, warpmap};

const ROW: &str = "st.b32=tv(32:1,(1,32))";
const COLUMN: &str = "ld.b32=tv(32:1,(32,1))";
const WIDE_ROWS: &str = "st.b128=make_tiled_copy((4,8):(8,1),(1,4):(0,1))";

fn on_tile(name: &str, tile: &str, element: &str, accesses: &[&str], flags: &[&str]) -> Run {
    let accesses = accesses.iter().flat_map(|access| ["--access", access]);
    Run::of(command().args([name, tile, "--element", element]).args(accesses).args(flags))
}

#[test]
fn a_map_has_the_recorded_faults() {
    for name in ["thread-maps", "thread-maps-2.0"] {
        for record in records(&format!("layout-core/tests/vectors/{name}.jsonl")) {
            let run = warpmap(&["check", record["expr"].as_str().unwrap(), "--json"]);
            for key in ["exact_cover", "faults"] {
                assert_eq!(run.json().get(key), record.get(key), "{}", record["expr"]);
            }
            assert_eq!(run.status == 0, record["exact_cover"], "{}", record["expr"]);
        }
    }
}

#[test]
fn only_an_mma_operand_may_be_replicated() {
    let operand =
        warpmap(&["check", "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN,(2,2,1):(1,2,0))::ALayout", "--json"]);
    let broadcast = warpmap(&["check", "tv((2,16):(0,1),(4,4))", "--json"]);
    assert_eq!([operand.status, broadcast.status], [0, 1]);
    assert_eq!([&operand.json()["copies"], &broadcast.json()["copies"]], [2, 2]);
}

#[test]
fn findings_give_the_rule_the_numbers_and_a_fix() {
    let runs = [
        on_tile("check", "(32,32):(32,1)", "f32", &[ROW, COLUMN], &[]),
        on_tile("check", "(32,32):(33,1)", "f32", &[WIDE_ROWS], &[]),
        on_tile("check", "(64,64):(72,1)", "f16", &["tma", "wgmma.k"], &[]),
        on_tile("swizzle", "(64,96):(96,1)", "f16", &["tma", "wgmma.k", "ldmatrix.x4"], &[]),
        on_tile("swizzle", "(32,32):(32,1)", "f32", &[ROW, WIDE_ROWS, COLUMN], &[]),
        warpmap(&["check", "(4,4):(3,1)"]),
        warpmap(&["check", "tv((4,4):(1,6),(4,4))"]),
        warpmap(&["check", "tv((4,4):(1,2),(4,4))"]),
    ];
    insta::assert_snapshot!(runs.iter().map(|run| format!("{}exit {}\n", run.stdout, run.status)).join("\n"));
}

#[test]
fn the_fix_of_a_fault_passes_the_same_check() {
    for (tile, element, accesses) in [
        ("(32,32):(32,1)", "f32", &[ROW, COLUMN][..]),
        ("(40,70):(70,1)", "f32", &[ROW, COLUMN]),
        ("(32,32):(33,1)", "f32", &[WIDE_ROWS]),
        ("(32,32):(16,1)", "f32", &[ROW]),
        ("(64,80):(80,1)", "f16", &["stmatrix.x4", "tma"]),
        ("(128,32):(1,128)", "bf16", &["tma", "wgmma.mn"]),
    ] {
        let faulty = on_tile("check", tile, element, accesses, &["--json"]);
        let found = on_tile("swizzle", tile, element, accesses, &["--json"]).json();
        assert_eq!((faulty.status, &faulty.json()["fix"]), (1, &found["layout"]), "{tile}");
        let fixed = on_tile("check", found["layout"].as_str().unwrap(), element, accesses, &["--json"]);
        assert_eq!((fixed.status, &fixed.json()["instructions"]), (0, &found["instructions"]), "{found}");
    }
}

#[test]
fn swizzle_gives_null_when_it_finds_nothing() {
    let run = on_tile("swizzle", "(32,32):(32,1)", "f32", &[WIDE_ROWS, COLUMN], &["--json"]);
    assert_eq!((run.status, run.json().get("layout")), (1, Some(&json!(null))));
}

#[test]
fn hopper_and_global_accesses_report_their_own_figures() {
    let tile = "tile_to_shape(Layout_MN_SW128_Atom<half_t>,(128,32))";
    let accesses = ["tma", "wgmma.mn", "ld.global.b128=tv((32,8):(8,1),(128,2))"];
    let found = &on_tile("check", tile, "f16", &accesses[..2], &["--json"]).json()["instructions"];
    assert_eq!([&found[0]["swizzle_bytes"], &found[0]["box"]], [&json!(128), &json!([64, 8])]);
    assert_eq!([&found[1]["leading_byte_offset"], &found[1]["stride_byte_offset"]], [1024, 2048]);
    let global = on_tile("check", "(128,32):(1,4104)", "f16", &accesses[2..], &["--json"]);
    assert_eq!((global.status, &global.json()["instructions"][0]["sectors"]), (0, &json!(17)));
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    for name in ["check", "swizzle"] {
        on_tile(name, "(32,32):(32,1)", "f32", &["ld.b32"], &[]).assert_refused("needs a thread map");
        on_tile(name, "(32,32):(32,1)", "f32", &["ld.b16=tv(32:1,(32,1))"], &[]).assert_refused("32-bit elements");
        on_tile(name, "(32,32):(32,1)", "f32", &["wgmma.mn"], &[]).assert_refused("it takes 16 bits");
        on_tile(name, "(32,32):(32,1)", "f32", &["tma=tv(32:1,(32,1))"], &[]).assert_refused("takes no map");
        on_tile(name, "size(4:1)", "f32", &[ROW], &[]).assert_refused("this is an integer");
    }
    on_tile("swizzle", "(32,32):(32,1)", "f32", &[], &[]).assert_refused("--access");
}
