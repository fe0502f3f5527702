//! The scaled, grouped and gated products: whatever the planner lists for them is proved, without conflicts.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use warpmap_layout::Element::{Bf16, E4m3, F16, F32, S8};
use warpmap_sim::{Scope, Target};

use super::{OTHER_TARGETS, dice::Dice};
use crate::gemm::{Family, Options, Order, Problem, ProblemBuilder, Scales, Storage, candidates};

fn products(shape: [i64; 3]) -> [ProblemBuilder; 7] {
    let scaled = |scales| Problem::builder(shape, E4m3).scales(scales);
    let plain = Problem::builder(shape, Bf16);
    [
        Problem::builder(shape, E4m3),
        scaled(Scales::Tensor),
        scaled(Scales::Row).bias(),
        scaled(Scales::Block),
        plain.groups(5),
        plain.gated(),
        plain.gated().b(Order::RowMajor),
    ]
}

fn check(seeds: std::ops::Range<usize>) {
    let flaw = |seed: usize| {
        let dice = &mut Dice::new(seed);
        let shape = [dice.pick(&[1, 16, 77, 300, 4096]), dice.pick(&[8, 136, 1000, 4096]), dice.pick(&[48, 333, 4096])];
        let problem = products(shape)[seed % 7].build().unwrap();
        let family = [Family::Sm90, Family::Sm90, Family::Sm80, Family::Sm90, Family::Simt][seed / 7 % 5];
        let all = candidates(&problem, Target::H100, &Options::default().family(family)).unwrap();
        let candidate = dice.pick(&all.iter().collect_vec());
        let verdict = candidate.recipe(Target::H100).map_err(|error| error.to_string()).and_then(|recipe| {
            let report = recipe.prove_by_samples(&problem).map_err(|error| error.to_string())?.report().clone();
            if report.findings().is_empty() { Ok(()) } else { Err(report.to_string()) }
        });
        verdict.err().map(|cause| format!("seed {seed}: {candidate} for {problem}: {cause}"))
    };
    let flaws: Vec<_> = seeds.into_par_iter().filter_map(flaw).collect();
    assert!(flaws.is_empty(), "{}", flaws.join("\n\n"));
}

#[test]
fn random_candidates_are_proved() {
    check(0..14);
}

#[test]
#[ignore = "slow"]
fn slow_run_of_more_random_candidates() {
    check(14..140);
}

#[test]
fn whole_launches_are_proved_on_any_gpu() {
    let targets = [Target::H100, OTHER_TARGETS[0], OTHER_TARGETS[2]];
    for (target, shape) in iproduct!(targets, [[70, 136, 272], [0, 8, 8], [9, 8, 0]]) {
        for problem in products(shape).map(|builder| builder.build().unwrap()) {
            let candidate = &candidates(&problem, target, &Options::default()).unwrap()[0];
            let outcome = candidate.prove(&problem, target, Scope::Launch, &|_, _| ());
            let verified = outcome.unwrap_or_else(|error| panic!("{candidate} for {problem}: {error}"));
            let report = verified.report();
            assert!(report.findings().is_empty() && report.scope() == Scope::Launch, "{report}");
        }
    }
}

#[test]
fn each_refusal_names_its_rule() {
    let of = |input| Problem::builder([8, 300, 300], input);
    let cases = [
        (of(F16).scales(Scales::Row), "scales are for e4m3, not f16"),
        (of(E4m3).scales(Scales::Row).gated(), "choose one"),
        (of(E4m3).scales(Scales::Row).batch(2), "a batch of 1, not 2"),
        (of(E4m3).scales(Scales::Row).scale_pitches(8, 8), "only block scales"),
        (of(E4m3).scales(Scales::Block).scale_pitches(8, 2), "B's scale matrix (3x3 f32) has a pitch of 2"),
        (of(F16).groups(0), "1 to 65536 groups, not 0"),
        (of(F16).groups(2).bias(), "no alpha, C, bias or activation"),
        (of(F16).groups(2).b(Storage::column_major().batch_stride(0)), "a B of its own"),
        (of(S8).gated(), "takes floats"),
        (of(F32).up(Order::RowMajor), "both row-major or both column-major"),
    ];
    for (builder, rule) in cases {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(rule), "{message}");
    }
}

#[test]
fn a_warpgroup_with_no_rows_keeps_step_with_the_one_that_leads() {
    let problem = Problem::builder([4096, 512, 512], Bf16).groups(32).build().unwrap();
    for (rows, team) in [(128, "_2wg"), (192, "_3wg"), (256, "_2wg")] {
        let all = candidates(&problem, Target::H100, &Options::default().tile([rows, 64, 64])).unwrap();
        let shared = all.iter().find(|candidate| candidate.to_string().ends_with(team)).unwrap();
        let verified = shared.prove(&problem, Target::H100, Scope::Kernel, &|_, _| ()).unwrap();
        assert!(verified.report().findings().is_empty(), "{shared}");
    }
}
