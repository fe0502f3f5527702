//! What the planner lists, and what it refuses.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use warpmap_layout::{
    Element::{self, *},
    Layout,
};
use warpmap_sim::{
    Target,
    internal::{Op, Stmt, program},
    tiles::Raster,
};

use super::{OTHER_TARGETS, dice::Dice};
use crate::gemm::{
    Activation, Candidate, Family, Options, Order, Problem, Storage, candidates,
    kernels::sm90,
    planner::{Product, Rates},
};

const FAMILIES: [Family; 3] = [Family::Simt, Family::Sm80, Family::Sm90];

fn storage(dice: &mut Dice, element: Element, [rows, columns]: [i64; 2]) -> Storage {
    let (order, length) = dice.pick(&[(Order::RowMajor, columns), (Order::ColumnMajor, rows)]);
    let alignment = dice.pick(&[1, 4, 8, 16, 16, 16, 16]).max(element.bytes());
    Storage::from(order).pitch(length + dice.pick(&[0, 0, 0, 1, 16])).alignment(alignment)
}

fn problem(dice: &mut Dice, input: Element) -> Problem {
    let [m, n] = [(); 2].map(|()| dice.pick(&[1, 16, 77, 256, 1000, 4096]));
    let (k, plain) = (dice.pick(&[5, 64, 333, 1024, 8192]), Problem::builder([1; 3], input).build().unwrap());
    let output = dice.pick(&[plain.output(), plain.output(), F32, F16]);
    let builder = Problem::builder([m, n, k], input)
        .output(output)
        .batch(dice.pick(&[1, 1, 3]))
        .a(storage(dice, input, [m, k]))
        .b(storage(dice, input, [k, n]))
        .d(storage(dice, output, [m, n]));
    let activation = dice.pick(&[Activation::Relu, Activation::Gelu, Activation::Silu]);
    let builder = dice.pick(&[builder, builder.activation(activation), builder.bias(), builder.scaled().bias()]);
    let separate = builder.c(storage(dice, output, [m, n]));
    dice.pick(&[builder, builder, separate, builder.accumulate()]).build().unwrap()
}

/// Says what is wrong with a candidate, if anything is.
fn flaw(problem: &Problem, target: Target, candidate: &Candidate) -> Option<String> {
    let verdict = candidate.recipe(target).map_err(|error| error.to_string()).and_then(|recipe| {
        let report = recipe.prove_by_samples(problem).map_err(|error| error.to_string())?.report().clone();
        if report.findings().is_empty() { Ok(()) } else { Err(report.to_string()) }
    });
    verdict.err().map(|cause| format!("{candidate} for {problem:?}: {cause}"))
}

/// Draws a problem, a target, a family and then any of its candidates, however dear.
fn check_random_candidates(seeds: std::ops::Range<usize>) {
    let flaws = seeds.into_par_iter().filter_map(|seed| {
        let dice = &mut Dice::new(seed);
        let problem = problem(dice, [F16, Bf16, F32, Tf32, E4m3, S8][seed / 2 % 6]);
        let target = if seed % 2 == 0 { Target::H100 } else { OTHER_TARGETS[seed / 2 % 5] };
        let all = candidates(&problem, target, &Options::default()).unwrap();
        assert_eq!(all.iter().map(Candidate::to_string).duplicates().next(), None, "{problem:?} on {target}");
        assert!(all.iter().all(|candidate| candidate.estimate.microseconds().is_finite()), "{problem:?} on {target}");
        // The newest family has by far the most shapes, so it gets most of the draws.
        let families = FAMILIES.into_iter().filter(|&family| all.iter().any(|other| other.family() == family));
        let families = families.collect_vec();
        let any = dice.pick(&families);
        let family = dice.pick(&[any, families[families.len() - 1]]);
        let candidate = dice.pick(&all.iter().filter(|candidate| candidate.family() == family).collect_vec());
        flaw(&problem, target, candidate).map(|flaw| format!("seed {seed}: {flaw}"))
    });
    let flaws: Vec<_> = flaws.collect();
    assert!(flaws.is_empty(), "{}", flaws.join("\n\n"));
}

#[test]
fn random_candidates_have_their_own_names_and_are_proved_without_conflicts() {
    check_random_candidates(0..12);
}

#[test]
#[ignore = "slow"]
fn slow_run_of_more_random_candidates() {
    check_random_candidates(12..96);
}

#[test]
fn an_extent_of_zero_needs_no_product() {
    let cases = [([0, 8, 8], 1), ([8, 0, 8], 1), ([8, 8, 0], 1), ([70, 33, 0], 2), ([8, 8, 8], 0)];
    for ((shape, batch), target) in iproduct!(cases, [Target::H100, OTHER_TARGETS[0]]) {
        let plain = Problem::builder(shape, F16).batch(batch);
        for problem in [plain.bias().accumulate(), plain.activation(Activation::Relu)].map(|it| it.build().unwrap()) {
            let all = candidates(&problem, target, &Options::default()).unwrap();
            assert_eq!(all.iter().join(", "), "epilogue_only");
            assert_eq!(flaw(&problem, target, &all[0]), None);
        }
    }
}

#[test]
fn options_are_honoured() {
    let problem = Problem::builder([1000, 1000, 2048], Bf16).build().unwrap();
    let (any, all) = (Options::default, |options| candidates(&problem, Target::H100, &options).unwrap());
    let size = |candidate: &Candidate| program(&candidate.recipe(Target::H100).unwrap().passes[0].kernel).cluster;
    for family in FAMILIES {
        assert!(all(any().family(family)).iter().all(|candidate| candidate.family() == family));
        assert!(all(any().family(family).split_k(4)).iter().all(|candidate| candidate.parts() == 4));
    }
    assert!(all(any().tile([64, 128, 32])).iter().all(|candidate| candidate.to_string().contains("_64x128x32_")));
    assert!(all(any().stages(5)).iter().all(|candidate| candidate.to_string().contains("_5stages")));
    for blocks in [1, 2, 4] {
        assert!(all(any().cluster(blocks)).iter().take(3).all(|candidate| size(candidate) == blocks));
    }
}

/// The cheapest configuration of a bf16 product whose name has this part.
fn config_named(shape: [i64; 3], part: &str, options: &Options) -> sm90::Config {
    let problem = Problem::builder(shape, Bf16).build().unwrap();
    let all = candidates(&problem, Target::H100, options).unwrap();
    match all.into_iter().find(|candidate| candidate.to_string().ends_with(part)).and_then(|named| named.product) {
        Some(Product::Sm90(config)) => config,
        other => panic!("{part} of {shape:?} is {other:?}"),
    }
}

#[test]
fn no_raster_leaves_a_thin_band_beside_a_lone_whole_one() {
    let options = Options::default().tile([128, 128, 64]).cluster(2);
    let raster = |rows: i64| config_named([128 * rows, 8192, 4096], "_2wg_cluster1x2x1", &options).locality.raster;
    assert_eq!([9, 15, 16].map(raster), [Raster::Columns(1), Raster::Columns(1), Raster::Rows(8)]);
}

#[test]
fn one_wave_has_bands_only_where_they_save_enough() {
    let options = Options::default().tile([64, 128, 64]).cluster(1).split_k(1);
    let raster = |shape| config_named(shape, "_1wg", &options).locality.raster;
    let shapes = [[1024, 1024, 8192], [1024, 1024, 512], [256, 4096, 8192]];
    assert_eq!(shapes.map(raster), [Raster::Rows(4), Raster::Rows(1), Raster::Columns(1)]);
}

#[test]
fn a_wide_wave_has_bands_along_which_neighbours_share_the_larger_operand() {
    let raster = |shape, tile| {
        let options = Options::default().tile(tile).cluster(1).split_k(1);
        config_named(shape, "_1wg", &options).locality.raster
    };
    assert_eq!(raster([512, 2304, 8192], [64, 144, 64]), Raster::Rows(4));
    assert_eq!(raster([1024, 1152, 8192], [128, 72, 64]), Raster::Columns(4));
    assert_eq!(raster([384, 2304, 8192], [64, 144, 64]), Raster::Columns(1));
}

#[test]
fn only_one_wave_may_trade_its_second_buffers_for_a_stage() {
    let options = Options::default().tile([128, 96, 64]).cluster(1).split_k(1).stream_k(false);
    let stagings = |rows| {
        let problem = Problem::builder([rows, 3072, 4096], Bf16).build().unwrap();
        let all = candidates(&problem, Target::H100, &options).unwrap();
        let staging = |candidate: Candidate| match candidate.product? {
            Product::Sm90(config) if config.team() == 2 && config.blocks_per_sm == 1 => {
                Some([config.stages, config.buffers])
            }
            _ => None,
        };
        all.into_iter().filter_map(staging).sorted().collect_vec()
    };
    assert_eq!(stagings(512), [[6, 2], [7, 1]]);
    assert_eq!(stagings(4096), [[6, 2]]);
}

#[test]
fn a_ring_is_shallower_where_a_gpc_shares_less_unless_the_user_says() {
    let options = Options::default().tile([64, 128, 64]).cluster(2).split_k(2);
    let stages = |rows, options| config_named([rows, 2048, 8192], "_1wg_cluster1x1x2", options).stages;
    assert_eq!([256, 192].map(|rows| stages(rows, &options)), [8, 7]);
    assert_eq!(stages(192, &options.clone().stages(8)), 8);
}

#[test]
fn a_kernel_leaves_room_for_its_second_unless_the_user_says() {
    let problem = Problem::builder([128, 512, 24576], Bf16).build().unwrap();
    let options = Options::default().family(Family::Sm90).tile([64, 64, 128]).cluster(1).split_k(8);
    let stages = |ending: &str, options: &Options| {
        let all = candidates(&problem, Target::H100, options).unwrap();
        let named = all.into_iter().filter(|candidate| candidate.to_string().ends_with(ending));
        named.map(|candidate| candidate.product.unwrap().stages()).sorted().collect_vec()
    };
    assert_eq!(stages("1wg_split8", &options), [6]);
    assert_eq!(stages("1wg_fixup8", &options), [7]);
    assert_eq!(stages("1wg_split8", &options.clone().stages(7)), [7]);
}

#[test]
fn the_last_copy_lets_only_a_short_product_start_early() {
    let releases = |shape: [i64; 3]| {
        let problem = Problem::builder(shape, Bf16).build().unwrap();
        let passes = candidates(&problem, Target::H100, &Options::default()).unwrap()[0].passes().unwrap();
        let is_release = |stmt: &Stmt| matches!(stmt.op, Op::ReleaseNextGrid);
        passes.iter().map(|pass| program(&pass.kernel).statements().any(is_release)).collect_vec()
    };
    assert_eq!(releases([1000, 1000, 1001]), [true, true, true]);
    assert_eq!(releases([4000, 4000, 4001]), [true, false, false]);
}

#[test]
fn a_last_tile_is_shifted_where_its_zeros_would_cost_time() {
    let is_shifted = |cluster, [m, n]: [i64; 2]| {
        let options = Options::default().tile([128, 128, 64]).cluster(cluster).split_k(1).stream_k(false);
        let problem = Problem::builder([m, n, 4096], Bf16).build().unwrap();
        candidates(&problem, Target::H100, &options).unwrap()[0].to_string().contains("shifted")
    };
    assert_eq!([512, 480, 472, 100].map(|m| is_shifted(1, [m, 1024])), [false, false, true, false]);
    // Later waves make up for the zeros, and sooner if they multicast.
    let widths = [1024, 16384, 32768];
    assert_eq!(widths.map(|n| is_shifted(1, [472, n])), [true, true, false]);
    assert_eq!(widths.map(|n| is_shifted(2, [472, n])), [true, false, false]);
}

#[test]
fn a_long_k_costs_more_where_over_four_blocks_want_one_line() {
    let options = Options::default().tile([64, 128, 64]).cluster(1).split_k(1).stream_k(false);
    let risk = |[m, n]: [i64; 2]| {
        let problem = Problem::builder([m, n, 32768], Bf16).build().unwrap();
        let all = candidates(&problem, Target::H100, &options).unwrap();
        let kernel = all.iter().find(|candidate| candidate.to_string().ends_with("_1wg")).unwrap();
        let riskless = Rates { scattering: 0.0, straddling_drift: 0.0, ..Rates::FITTED };
        let [priced, plain] =
            [Rates::FITTED, riskless].map(|rates| kernel.microseconds_at(&rates, &problem, Target::H100));
        priced / plain
    };
    assert_eq!(risk([256, 4096]), 1.0);
    assert!(risk([192, 5632]) > 1.0 && risk([320, 3328]) > 1.0);
}

#[test]
fn a_kernel_for_a_range_of_one_wave_is_ready_for_any_edge() {
    let options = Options::default().tile([128, 128, 64]).cluster(1).split_k(1);
    let is_shifted = |[m, n]: [i64; 2]| {
        let problem = Problem::builder([m, n, 4096], Bf16).build().unwrap();
        let candidate = candidates(&problem, Target::H100, &options).unwrap().swap_remove(0);
        candidate.for_fewer_rows(&problem).to_string().contains("shifted")
    };
    assert_eq!([[512, 1024], [128, 1024], [512, 16384]].map(is_shifted), [true, false, false]);
}

#[test]
fn no_listed_kernel_has_more_sums_than_a_narrow_transposed_store_leaves_room_for() {
    let options = Options::default().family(Family::Sm90).tile([160, 256, 64]);
    let is_listed =
        |n| candidates(&Problem::builder([4000, n, 4096], Bf16).build().unwrap(), Target::H100, &options).is_ok();
    assert_eq!([1000, 1001].map(is_listed), [true, false]);
}

#[test]
fn a_users_layouts_reach_the_kernel_whichever_way_round_it_works() {
    let [a, b] = [64, 128].map(|rows| Layout::strided([rows, 32], [40, 1]).unwrap());
    let options = Options::default().family(Family::Sm80).layout_a(a.clone()).layout_b(b.clone());
    for order in [Order::RowMajor, Order::ColumnMajor] {
        let problem = Problem::builder([256; 3], F16).d(order).build().unwrap();
        let candidate = &candidates(&problem, Target::H100, &options).unwrap()[0];
        let recipe = candidate.recipe(Target::H100).unwrap();
        let tiles = program(&recipe.passes[0].kernel).tiles.items();
        let layout = |name| &tiles.iter().find(|tile| tile.name == name).unwrap().layout;
        assert_eq!([layout("a_stages"), layout("b_stages")], [&a, &b]);
        recipe.proof(&problem).run().unwrap();
    }
}

#[test]
fn each_refusal_gives_its_reason() {
    let (any, [a100, ..], h100) = (Options::default, OTHER_TARGETS, Target::H100);
    let cases = [
        (F32, h100, any().family(Family::Sm80), "tensor cores cannot multiply f32"),
        (F16, a100, any().family(Family::Sm90), "needs sm_90a, not sm_80"),
        (E4m3, a100, any().family(Family::Sm80), "no tensor cores for e4m3"),
        (F16, Target::new((7, 5), 40, 64 * 1024), any(), "sm_80 or later"),
        (F16, h100, any().stages(0), "not 0"),
        (F16, h100, any().tile([i64::MAX, 64, 64]), "from 1 to 1024"),
        (F16, h100, any().tile([128, 64, 32]).layout_a(Layout::row_major([64, 32]).unwrap()), "the layout of A"),
        (F16, h100, any().family(Family::Sm80).tile([48, 64, 32]), "M and N of 32, 64"),
        (F16, h100, any().tile([128, 256, 64]).stages(9), "but a block has 232448"),
        (F16, a100, any().cluster(2), "no cluster"),
        (F16, h100, any().tile([64, 64, 64]).split_k(8), "needs a step of K"),
    ];
    for (input, target, options, cause) in cases {
        let refusal = candidates(&Problem::builder([256; 3], input).build().unwrap(), target, &options).err();
        assert!(refusal.as_ref().is_some_and(|refusal| refusal.to_string().contains(cause)), "{cause}: {refusal:?}");
    }
}
