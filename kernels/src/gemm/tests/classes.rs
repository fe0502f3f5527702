//! One verdict for a range of M.

use itertools::Itertools;
use warpmap_layout::Element::Bf16;
use warpmap_sim::{
    Target,
    internal::{BinaryOp, Expr, IndexType, Op, Program, Stmt, plan},
};

use super::{subject::Subject, surgery::Graft};
use crate::gemm::{Family, Options, Problem, ProblemBuilder};

fn layer(m: i64) -> ProblemBuilder {
    Problem::builder([m, 64, 64], Bf16)
}

fn subject(problem: ProblemBuilder) -> Subject {
    let options = Options::default().family(Family::Sm90).tile([64, 64, 64]).cluster(1).split_k(1);
    Subject::new(problem, options, &["1wg"])
}

fn problems(layer: impl Fn(i64) -> ProblemBuilder) -> Vec<Problem> {
    (1..=130).map(|m| layer(m).build().unwrap()).collect_vec()
}

#[test]
fn each_problem_of_a_class_is_bound_and_no_other() {
    for layer in [layer as fn(_) -> _, |m| layer(m).groups(3)] {
        let class = subject(layer(130)).candidate.prove_class(&problems(layer), Target::H100).unwrap();
        let verified = class.bind(&layer(77).build().unwrap()).unwrap();
        let plan = plan(&verified);
        assert_eq!(plan.buffers[plan.buffer("d").unwrap()].extents, [77, 64]);
        assert!(class.bind(&layer(131).build().unwrap()).unwrap_err().to_string().contains("is not among"));
    }
}

/// Makes the kernel skip its stores where `m % period` is `remainder`.
fn skip_stores_at(kernel: &mut Program, period: i64, remainder: i64) {
    let (m, _) = kernel.parameters.entries().find(|(_, parameter)| parameter.name == "m").unwrap();
    let m = kernel.node(Expr::Parameter(m), IndexType::I32);
    let found = kernel.with_constant(BinaryOp::Rem, m, period);
    let condition = kernel.with_constant(BinaryOp::Equal, found, remainder);
    kernel.for_each_statement(|stmt| {
        if let Op::Loop { body, .. } = &mut stmt.op {
            for store in body.iter_mut().filter(|inner| matches!(inner.op, Op::Store { .. })) {
                *store = Stmt { op: Op::If { condition, then: vec![], otherwise: vec![store.clone()] }, ..*store };
            }
        }
    });
}

#[test]
fn a_fault_at_one_remainder_of_m_fails_the_class() {
    let subject = subject(layer(130));
    let recipe = subject.edited(|kernel| skip_stores_at(kernel, 64, 37));
    recipe.prove_by_samples(&subject.problem).unwrap();
    let error = recipe.prove_class(&problems(layer)).unwrap_err().to_string();
    assert!(error.contains("m = 37") && error.contains("nothing writes"), "{error}");
}

#[test]
fn a_shifted_tile_is_proved_beside_the_one_that_it_crops() {
    let options = Options::default().family(Family::Sm90).tile([64, 64, 64]).cluster(1).split_k(1);
    let subject = Subject::new(layer(130), options, &["1wg", "shifted"]);
    subject.recipe().prove_class(&problems(layer)).unwrap();
    // Of all the class's members, only one of 101 rows has this remainder.
    let recipe = subject.edited(|kernel| skip_stores_at(kernel, 128, 101));
    let error = recipe.prove_class(&problems(layer)).unwrap_err().to_string();
    assert!(error.contains("m = 101") && error.contains("nothing writes"), "{error}");
}
