//! The bank and sector rules against Nsight Compute's counters.

use std::array;

use serde_json::Value;
use warpmap_layout::access::{Op, Phase, WarpAccess};

fn records(lines: &str) -> impl Iterator<Item = (WarpAccess, Value)> {
    lines.lines().map(|line| {
        let record: Value = serde_json::from_str(line).unwrap();
        let op: Op = record["op"].as_str().unwrap().parse().unwrap();
        assert_eq!(record["op"], op.to_string());
        (WarpAccess::new(op, array::from_fn(|lane| record["addresses"][lane].as_i64())).unwrap(), record)
    })
}

#[test]
fn wavefronts_are_the_measured_ones() {
    for (access, record) in records(include_str!("../vectors/banks.jsonl")) {
        assert_eq!(record["wavefronts"], access.cost().wavefronts(), "{record}");
        assert_eq!(record["conflicts"], access.cost().conflicts(), "{record}");
    }
}

#[test]
fn collisions_explain_the_measured_wavefronts() {
    for (access, record) in records(include_str!("../vectors/banks.jsonl")) {
        let phases = access.phases();
        assert_eq!(record["wavefronts"], phases.iter().map(Phase::wavefronts).sum::<u32>(), "{record}");
        for phase in phases {
            let ways = phase.collisions().iter().map(|collision| collision.ways() as u32).max();
            assert_eq!(ways, Some(phase.wavefronts()).filter(|&wavefronts| wavefronts > 1), "{record}");
        }
    }
}

#[test]
fn sectors_are_the_measured_ones() {
    for (access, record) in records(include_str!("../vectors/sectors.jsonl")) {
        assert_eq!(record["sectors"], access.sectors(), "{record}");
    }
}

#[test]
fn only_the_lanes_that_an_instruction_uses_must_be_aligned() {
    let addresses = array::from_fn(|lane| Some(if lane == 9 { 8 } else { 0 }));
    assert!(WarpAccess::new("ldmatrix.x1".parse().unwrap(), addresses).is_ok());
    let error = WarpAccess::new("ldmatrix.x2".parse().unwrap(), addresses).unwrap_err();
    assert_eq!(
        error.to_string(),
        "lane 9 is misaligned: ldmatrix.x2 needs a multiple of 16 bytes, and its address is 8"
    );
}

#[test]
fn ptx_spellings_name_the_same_instructions() {
    for (ptx, name) in [
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "ldmatrix.x4.trans"),
        ("stmatrix.sync.aligned.x2.m8n8.shared::cta.b16", "stmatrix.x2"),
        ("ld.shared.v2.f32", "ld.b64"),
        ("ld.global.nc.v4.u32", "ld.global.b128"),
        ("cp.async.cg.shared.global", "cp.async.b128"),
        (" ST.B8 ", "st.b8"),
    ] {
        assert_eq!(ptx.parse::<Op>().unwrap().to_string(), name);
    }
    for unknown in ["", "ld", "ld.", "ld.b24", "ld.x4", "ld.b32.trans", "ldmatrix.x3", "cp.async.b8", "st.global.b32"] {
        assert!(unknown.parse::<Op>().is_err(), "{unknown}");
    }
}
