//! Folding an index never changes its value, and what it claims to know of that value is true.

use proptest::{prelude::*, sample::select};
use warpmap_sim::{
    Builder, Index, Kernel,
    internal::{Expr, Op, program, visit},
};

use crate::seeded;

const THREADS: i64 = 256;
/// What each parameter is a multiple of.
const MULTIPLES: [i64; 2] = [1, 24];

#[derive(Clone, Debug)]
enum Tree {
    Number(i64),
    Thread,
    Parameter(usize),
    Wide(Box<Tree>),
    Binary(char, Box<[Tree; 2]>),
}

impl Tree {
    /// `None` where a division has no result, or a value leaves 32 bits.
    fn value(&self, thread: i64, parameters: [i64; 2]) -> Option<i64> {
        let value = match self {
            Self::Number(number) => *number,
            Self::Thread => thread,
            Self::Parameter(which) => parameters[*which],
            Self::Wide(inner) => inner.value(thread, parameters)?,
            Self::Binary(op, sides) => {
                match (op, sides[0].value(thread, parameters)?, sides[1].value(thread, parameters)?) {
                    ('/' | '%', a, b) if a < 0 || b < 1 => return None,
                    ('+', a, b) => a + b,
                    ('-', a, b) => a - b,
                    ('*', a, b) => a * b,
                    ('/', a, b) => a / b,
                    ('%', a, b) => a % b,
                    ('&', a, b) => a & b,
                    ('|', a, b) => a | b,
                    ('^', a, b) => a ^ b,
                    ('m', a, b) => a.min(b),
                    ('M', a, b) => a.max(b),
                    ('<', a, b) => {
                        if a < b {
                            8
                        } else {
                            4
                        }
                    }
                    (_, a, b) => {
                        if a != b || a < 16 {
                            a
                        } else {
                            -b
                        }
                    }
                }
            }
        };
        i32::try_from(value).ok().map(i64::from)
    }

    fn index<'k>(&self, k: &'k Builder, parameters: [Index<'k>; 2]) -> Index<'k> {
        match self {
            Self::Number(number) => k.index(*number),
            Self::Thread => k.thread(),
            Self::Parameter(which) => parameters[*which],
            Self::Wide(inner) => inner.index(k, parameters).wide(),
            Self::Binary(op, sides) => match (op, sides[0].index(k, parameters), sides[1].index(k, parameters)) {
                ('+', a, b) => a + b,
                ('-', a, b) => a - b,
                ('*', a, b) => a * b,
                ('/', a, b) => a / b,
                ('%', a, b) => a % b,
                ('&', a, b) => a & b,
                ('|', a, b) => a | b,
                ('^', a, b) => a ^ b,
                ('m', a, b) => a.min(b),
                ('M', a, b) => a.max(b),
                ('<', a, b) => a.less(b).select(8, 4),
                (_, a, b) => (!a.equals(b) | a.less(16)).select(a, b * -1),
            },
        }
    }
}

fn trees() -> impl Strategy<Value = Tree> {
    let number = || {
        select(vec![-32, -3, -1, 0, 1, 2, 3, 4, 7, 8, 12, 16, 24, 31, 32, 56, 64, 96, 128, 1024]).prop_map(Tree::Number)
    };
    let leaf = prop_oneof![1 => number(), 3 => Just(Tree::Thread), 1 => (0..2_usize).prop_map(Tree::Parameter)];
    leaf.prop_recursive(6, 40, 2, move |tree| {
        let binary = |(op, a, b)| Tree::Binary(op, Box::new([a, b]));
        let ops = |signs: &str| select(signs.chars().collect::<Vec<_>>());
        prop_oneof![
            6 => (ops("+**//%%&^<"), tree.clone(), number()).prop_map(binary),
            6 => (ops("++++--^^^*/%&|mM<="), tree.clone(), tree.clone()).prop_map(binary),
            1 => tree.prop_map(|tree| Tree::Wide(tree.into())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: seeded().cases * 16, ..seeded() })]

    #[test]
    fn a_folded_index_has_the_value_of_its_tree(tree in trees(), factors in [0..300_i64, 0..9]) {
        let k = Kernel::builder("fold", THREADS);
        let index = tree.index(&k, MULTIPLES.map(|multiple| k.extent("n", multiple)));
        visit(&k, index, index, index);
        let kernel = k.finish()?;
        let (program, parameters) = (program(&kernel), [0, 1].map(|which| factors[which] * MULTIPLES[which]));
        let Op::Visit { item, .. } = program.body[0].op else { unreachable!() };
        for thread in (0..THREADS).step_by(5) {
            let Some(expected) = tree.value(thread, parameters) else { continue };
            let leaf = |leaf| Some(if let Expr::Parameter(id) = leaf { parameters[id.index()] } else { thread });
            // Regrouping may take a part of a large value past 32 bits, which is a fault and never a wrong value.
            match program.evaluate(item, &leaf) {
                Some(found) => prop_assert_eq!(found, expected, "in thread {}", thread),
                None => prop_assert!(magnitude(&tree, thread, parameters) > 1e9, "no value in thread {}", thread),
            }
            prop_assert!(program.exprs[item].range.contains(expected));
        }
    }
}

/// A bound on any part of it, however it is regrouped.
fn magnitude(tree: &Tree, thread: i64, parameters: [i64; 2]) -> f64 {
    let of = |tree| magnitude(tree, thread, parameters);
    match tree {
        Tree::Wide(inner) => of(inner),
        Tree::Binary('*', sides) => of(&sides[0]) * of(&sides[1]),
        Tree::Binary(_, sides) => of(&sides[0]) + of(&sides[1]),
        leaf => leaf.value(thread, parameters).map_or(0.0, |value| value.abs().max(1) as f64),
    }
}
