//! `warpmap show`.

use std::fs;

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Run, command, records, warpmap};

const INPUTS: [&str; 2] = ["expr", "origin"];
const PLAIN: &str = "(16,64):(64,1)";

/// Puts each record to `show`: its JSON has all the record's fields, and it draws in all three forms.
fn shows_every_record(file: &str) {
    let records = records(&format!("layout-core/tests/vectors/{file}.jsonl"));
    assert!(!records.is_empty());
    records.par_iter().for_each(|record| {
        let folder = tempfile::tempdir().unwrap();
        let mut args = vec!["show".to_owned(), record["expr"].as_str().unwrap().to_owned()];
        if let Some(extent) = record.get("extent") {
            args.push(format!("--extent={}x{}", extent[0], extent[1]));
        }
        args.extend(["ldm", "offset"].iter().filter_map(|key| Some(format!("--{key}={}", record.get(key)?))));
        let show = |more: &[&str]| {
            let run = Run::of(command().current_dir(&folder).args(&args).args(more));
            assert_eq!(run.status, 0, "{args:?}: {}", run.stderr);
            run
        };

        let answer = show(&["--json", "-o", "picture.svg"]).json();
        for (key, value) in record.as_object().unwrap().iter().filter(|(key, _)| !INPUTS.contains(&key.as_str())) {
            assert!(answer.get(key) == Some(value), "{args:?}: {key} is {}, not {value}", answer[key]);
        }
        // Only an MMA's record leaves out that it is no exact cover.
        for key in ["depth", "steps", "faults"].into_iter().filter(|_| file != "atoms") {
            assert_eq!(answer[key], record[key], "{args:?}");
        }

        show(&["-o", "picture.html"]);
        let [svg, page] =
            ["picture.svg", "picture.html"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        let text = show(&[]).stdout;
        assert!(text.contains('→') && svg.contains(r#"class="h0"#) | svg.contains("url(#missed)"), "{args:?}:\n{text}");
        assert!(page.contains(r#"class="panel"#) && page.len() < 2_000_000, "{args:?}");
        if let Some(holds) = record.get("exact_cover").or(record.get("injective")).and_then(Value::as_bool) {
            assert!([text, svg, page].iter().all(|form| form.contains('✗') != holds), "{args:?}");
        }
    });
}

#[test]
fn every_layout() {
    shows_every_record("layouts");
}

#[test]
fn every_thread_map() {
    shows_every_record("thread-maps");
    shows_every_record("thread-maps-2.0");
}

#[test]
fn every_policy() {
    shows_every_record("policies");
}

#[test]
fn every_atom() {
    shows_every_record("atoms");
}

#[test]
fn everything_that_cutlass_rejects() {
    for record in records("layout-core/tests/vectors/rejected.jsonl") {
        let expr = record["expr"].as_str().unwrap();
        // The carets show that the expression itself is refused, and not the lack of an option.
        warpmap(&["show", expr, "--extent", "16x32", "--json"]).assert_refused("^");
    }
}

#[test]
fn an_offset_leads_back_to_its_element() {
    let crosswise = ["show", "RowMajorTensorOpMultiplicandCrosswise<16,32>", "--extent", "16x32", "--at-offset"];
    let at = |more: &[&str]| warpmap(&[&crosswise, more].concat());
    assert_eq!(at(&["72", "--json"]).json()["coordinate"], json!([2, 0]));
    assert!(at(&["72"]).stdout.contains("row 2, column 0: offset 72; bank 4"));
    assert_eq!(at(&["-1", "--json"]).json().get("coordinate"), Some(&Value::Null));
    assert!(at(&["512"]).stdout.contains("no element lies at offset 512"));
}

#[test]
fn an_element_is_named_on_its_own_axes_however_it_is_typed() {
    let map = "PitchLinearStripminedThreadMap<PitchLinearShape<32,4>,16,4>";
    for at in ["13,2", "(13, 2)", " [13,2] "] {
        assert!(warpmap(&["show", map, "--at", at]).stdout.contains("contiguous 13, strided 2: thread 3, access 1"));
    }
    let holders = json!([{ "thread": 3, "access": 1, "element": 1, "step": 0 }]);
    assert_eq!(warpmap(&["show", map, "--at", "13,2", "--json"]).json()["holders"], holders);
}

#[test]
fn conflicts_are_drawn_and_do_not_fail_the_command() {
    let args = ["show", PLAIN, "--element", "f16", "--access", "ldmatrix.x4", "--access", "tma"];
    let run = warpmap(&args);
    assert!(run.status == 0 && run.stdout.contains("✗ bank conflicts: 32 wavefronts, where 4 is ideal"), "{run:#?}");
    assert!(run.stdout.contains("✓ tma can address it"), "{run:#?}");
    let instructions = warpmap(&[&args[..], &["--json"]].concat()).json()["instructions"].take();
    assert_eq!(instructions[0], json!({ "op": "ldmatrix.x4", "wavefronts": 32, "ideal": 4 }));
}

#[test]
fn a_fragment_is_drawn_as_its_version_says() {
    let iterator = "FragmentIterator<Fragment<float,8>,Shape<1,1,2,2>,Vector<float,2>>";
    assert!(!warpmap(&["show", iterator]).stdout.contains('✗'));
    assert!(warpmap(&["show", iterator, "--cutlass", "1.0"]).stdout.contains("✗ accesses overlap"));
    assert!(warpmap(&["show", iterator, "--offset", "1"]).stdout.contains("✗ accesses leave the fragment"));
}

#[test]
fn colour_and_width_follow_the_environment() {
    let show = |variables: &[(&str, &str)]| {
        Run::of(command().env_clear().envs(variables.to_vec()).args(["show", PLAIN])).stdout
    };
    let widest = |text: String| text.lines().map(|line| line.chars().count()).max().unwrap();
    assert!(!show(&[]).contains('\x1b'));
    assert!(show(&[("CLICOLOR_FORCE", "1")]).contains("\x1b[48;5;"));
    assert_eq!(show(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), show(&[]));
    assert!((115..=120).contains(&widest(show(&[]))));
    assert!((55..=60).contains(&widest(show(&[("COLUMNS", "60")]))));
}

#[test]
fn a_huge_layout_is_cropped_and_too_long_to_list() {
    let huge = "(1048576,1048576):(1048576,1)";
    assert!(warpmap(&["show", huge]).stdout.contains("cropped to row 0–63 of 1048576"));
    warpmap(&["show", huge, "--json"]).assert_refused("lists at most 4194304 offsets");
    assert_eq!(warpmap(&["show", huge, "--at-offset", "1048579", "--json"]).json()["coordinate"], json!([1, 3]));
}

#[test]
fn what_cannot_be_drawn_is_refused_with_its_cause() {
    let map = "tv((4,4):(4,1),(2,8))";
    for (args, cause) in [
        (&["size(8:1)"][..], "but this is an integer"),
        (&["RowMajor"], "--extent"),
        (&[PLAIN, "-o", "picture.png"], "must end in .svg, .html or .txt"),
        (&[PLAIN, "-o", "no/such/folder.svg"], "cannot write"),
        (&[PLAIN, "--at", "3"], "give two indices"),
        (&[PLAIN, "--at", "16,0"], "outside the tile"),
        (&[PLAIN, "--thread", "0"], "a layout has no threads"),
        (&[PLAIN, "--access", "ldmatrix.x4"], "add --element"),
        (&[map, "--thread", "4", "--json"], "the threads are 0 to 3"),
        (&[map, "--at-offset", "0"], "a layout for --at-offset"),
        (&[map, "--access", "tma"], "show LAYOUT --access"),
    ] {
        warpmap(&[&["show"], args].concat()).assert_refused(cause);
    }
}
