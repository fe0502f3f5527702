//! Index expressions. One that is used once is written where it is used, and one that is shared is declared at its first
//! use in a body. The compiler moves them out of loops and branches, all but divisions by a run-time value, which may be
//! by zero. So those are made safe for any divisor, and are declared in the outermost body that has their operands. In a
//! loop they come first, so that they do not delay what follows its waits.

use std::collections::{BTreeMap, HashMap, HashSet};

use warpmap_sim::internal::{BinaryOp, Binding, Expr, ExprId, Id, IndexType, Program};

use super::{Body, Printer, names::Scope};

/// A deeper expression is cut into declarations, to stay readable.
const MAX_DEPTH: u8 = 4;

const DIVIDE: &str = "\
__device__ __forceinline__ int div(int a, int b) { return (unsigned)a / (unsigned)b; }
__device__ __forceinline__ int rem(int a, int b) { return (unsigned)a % (unsigned)b; }";
const DIVIDE_WIDE: &str = "\
__device__ __forceinline__ long long div(long long a, long long b) { return (unsigned long long)a / b; }
__device__ __forceinline__ long long rem(long long a, long long b) { return (unsigned long long)a % b; }";

/// How a program's statements use its expressions.
#[derive(Default)]
pub struct Usage {
    used: HashSet<Expr>,
    names: HashMap<ExprId, String>,
}

fn is_slow_division(program: &Program, id: ExprId) -> bool {
    matches!(program.exprs[id].expr, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
        if !matches!(program.exprs[divisor].expr, Expr::Constant(_)))
}

impl Usage {
    pub fn new(program: &Program, roots: &[ExprId], scope: &mut Scope) -> Self {
        let mut usage = Self::default();
        let mut uses = vec![0_u32; program.exprs.items().len()];
        roots.iter().for_each(|root| uses[root.index()] += 1);
        for (id, node) in program.exprs.entries().rev() {
            if uses[id.index()] == 0 {
                continue;
            }
            usage.used.insert(node.expr);
            node.expr.operands().iter().for_each(|operand| uses[operand.index()] += 1);
        }
        let mut depths = vec![0; uses.len()];
        for (id, node) in program.exprs.entries().filter(|(id, _)| uses[id.index()] > 0) {
            let Some(deepest) = node.expr.operands().iter().map(|operand| depths[operand.index()]).max() else {
                continue;
            };
            if uses[id.index()] > 1 || deepest == MAX_DEPTH || is_slow_division(program, id) {
                let stem = if node.ty == IndexType::Bool { 'p' } else { 'i' };
                usage.names.insert(id, scope.claim(&format!("{stem}{}", usage.names.len())));
            } else {
                depths[id.index()] = deepest + 1;
            }
        }
        usage
    }

    pub fn includes(&self, expr: Expr) -> bool {
        self.used.contains(&expr)
    }
}

/// How tightly a piece of C++ binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binds {
    Loosely,
    Sum,
    Product,
    Atom,
}

struct Code(String, Binds);

impl Code {
    fn at_least(self, binds: Binds) -> String {
        if self.1 >= binds { self.0 } else { format!("({})", self.0) }
    }
}

pub fn type_name(ty: IndexType) -> &'static str {
    match ty {
        IndexType::Bool => "bool",
        IndexType::I32 => "int",
        IndexType::I64 => "long long",
    }
}

fn literal(value: i64, ty: IndexType) -> Code {
    let suffix = if ty == IndexType::I64 { "ll" } else { "" };
    let text = match value {
        _ if ty == IndexType::Bool => (value != 0).to_string(),
        // C++ reads `-n` as the negation of `n`, which must fit the type.
        _ if value == ty.range().min => format!("({}{suffix} - 1)", value + 1),
        0x100_0000.. => format!("{value:#x}{suffix}"),
        _ => format!("{value}{suffix}"),
    };
    Code(text, Binds::Atom)
}

impl Printer<'_> {
    /// The expression as an argument of a call.
    pub(super) fn index(&mut self, id: ExprId) -> String {
        self.root(id).0
    }

    /// The expression as an operand of `+` or `<`.
    pub(super) fn term(&mut self, id: ExprId) -> String {
        self.root(id).at_least(Binds::Product)
    }

    pub(super) fn constant(&self, id: ExprId) -> Option<i64> {
        match self.program.exprs[id].expr {
            Expr::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// `base + offset * scale` as an address and a displacement for the instruction to add, where `base` already counts
    /// in units of `scale` bytes. Left to itself, the compiler keeps a register for each displacement.
    pub(super) fn displace(&mut self, base: &str, offset: ExprId, scale: i64) -> (String, i32) {
        let small = |id| self.constant(id).and_then(|value| i32::try_from(value.checked_mul(scale)?).ok());
        let (rest, displacement) = match (small(offset), self.program.exprs[offset].expr) {
            (Some(displacement), _) => return (base.to_owned(), displacement),
            (_, Expr::Binary(BinaryOp::Add, rest, last)) if let Some(displacement) = small(last) => {
                (rest, displacement)
            }
            _ => (offset, 0),
        };
        (format!("{base} + {}", self.term(rest)), displacement)
    }

    /// Declares the slow divisions of a loop's counter here, and keeps the compiler from sinking them to their uses.
    pub(super) fn divide_early(&mut self, counter: Id<Binding>) {
        let program = self.program;
        let of_counter = program.exprs.entries().filter(|(_, node)| node.binding == Some(counter));
        for (id, node) in of_counter.filter(|&(id, _)| is_slow_division(program, id)) {
            if self.usage.includes(node.expr) {
                let constraint = if node.ty == IndexType::I64 { 'l' } else { 'r' };
                let name = self.index(id);
                self.line(format!("asm volatile(\"\" :: \"{constraint}\"({name}));"));
            }
        }
    }

    fn root(&mut self, id: ExprId) -> Code {
        if let Some(roots) = &mut self.survey {
            roots.push(id);
            return Code(String::new(), Binds::Atom);
        }
        // Users come after their operands, so each expression is met once, with the outermost body that needs it.
        let (mut needed, mut missing) = (BTreeMap::from([(id, self.bodies.len() - 1)]), vec![]);
        while let Some((next, mut level)) = needed.pop_last() {
            let node = self.program.exprs[next];
            if is_slow_division(self.program, next) {
                let binds = |body: &Body| node.binding.is_none_or(|binding| body.bindings.contains(&binding));
                level = self.bodies.iter().position(binds).unwrap_or(level);
            }
            if self.usage.names.contains_key(&next) {
                if self.bodies[..=level].iter().any(|body| body.indices.contains(&next)) {
                    continue;
                }
                missing.push((next, level));
            }
            for operand in node.expr.operands() {
                needed.entry(operand).and_modify(|known| *known = level.min(*known)).or_insert(level);
            }
        }
        for (shared, level) in missing.into_iter().rev() {
            let (ty, value) = (type_name(self.program.exprs[shared].ty), self.definition(shared).0);
            self.line_in(level, &format!("const {ty} {} = {value};", self.usage.names[&shared]));
            self.bodies[level].indices.insert(shared);
        }
        self.mention(id)
    }

    fn mention(&mut self, id: ExprId) -> Code {
        match self.usage.names.get(&id) {
            Some(name) => Code(name.clone(), Binds::Atom),
            None => self.definition(id),
        }
    }

    fn converted(&mut self, id: ExprId, ty: IndexType) -> Code {
        match self.constant(id) {
            Some(value) => literal(value, ty),
            None if self.program.exprs[id].ty == ty => self.mention(id),
            None => Code(format!("({}){}", type_name(ty), self.mention(id).at_least(Binds::Atom)), Binds::Atom),
        }
    }

    fn definition(&mut self, id: ExprId) -> Code {
        let (node, atom) = (self.program.exprs[id], |text: &str| Code(text.to_owned(), Binds::Atom));
        match node.expr {
            Expr::Constant(value) => literal(value, node.ty),
            Expr::Parameter(parameter) => atom(&self.names.parameters[parameter]),
            Expr::Thread => atom("thread"),
            Expr::Warp => atom("warp"),
            Expr::Block => atom("block"),
            Expr::SharedBase => atom("(int)(smem & 0x3ffff)"),
            Expr::Bound(binding) => atom(&self.names.bindings[binding]),
            Expr::Cast(a) => self.converted(a, node.ty),
            Expr::Binary(op, a, b) => self.binary(id, op, a, b),
            Expr::Select(condition, a, b) => {
                let condition = self.mention(condition).at_least(Binds::Atom);
                let [a, b] = [a, b].map(|arm| self.converted(arm, node.ty).at_least(Binds::Sum));
                Code(format!("{condition} ? {a} : {b}"), Binds::Loosely)
            }
        }
    }

    fn binary(&mut self, id: ExprId, op: BinaryOp, a: ExprId, b: ExprId) -> Code {
        let [node, left, right] = [id, a, b].map(|id| self.program.exprs[id]);
        let ty = if matches!(op, BinaryOp::Less | BinaryOp::Equal) { left.ty.max(right.ty) } else { node.ty };
        let (a, mut b) = (self.converted(a, ty), self.converted(b, ty));
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            self.library.define(if ty == IndexType::I64 { DIVIDE_WIDE } else { DIVIDE });
            if right.range.min < 1 {
                b.0 = format!("max({}, {})", b.0, literal(1, ty).0);
            }
        }
        if let (BinaryOp::Add, Expr::Constant(value @ -0x7fff_ffff..0)) = (op, right.expr) {
            return Code(format!("{} - {}", a.at_least(Binds::Sum), literal(-value, ty).0), Binds::Sum);
        }
        let call = |name: &str, a: Code, b: Code| Code(format!("{name}({}, {})", a.0, b.0), Binds::Atom);
        let (symbol, left, right, result) = match op {
            BinaryOp::Div => return call("ptx::div", a, b),
            BinaryOp::Rem => return call("ptx::rem", a, b),
            BinaryOp::Min => return call("min", a, b),
            BinaryOp::Max => return call("max", a, b),
            BinaryOp::Add => ("+", Binds::Sum, Binds::Product, Binds::Sum),
            BinaryOp::Sub => ("-", Binds::Sum, Binds::Product, Binds::Sum),
            BinaryOp::Mul => ("*", Binds::Product, Binds::Atom, Binds::Product),
            BinaryOp::And => ("&", Binds::Atom, Binds::Atom, Binds::Loosely),
            BinaryOp::Or => ("|", Binds::Atom, Binds::Atom, Binds::Loosely),
            BinaryOp::Xor => ("^", Binds::Atom, Binds::Atom, Binds::Loosely),
            BinaryOp::Less => ("<", Binds::Sum, Binds::Sum, Binds::Loosely),
            BinaryOp::Equal => ("==", Binds::Sum, Binds::Sum, Binds::Loosely),
        };
        Code(format!("{} {symbol} {}", a.at_least(left), b.at_least(right)), result)
    }
}
