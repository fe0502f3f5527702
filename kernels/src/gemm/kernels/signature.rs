//! What a kernel knows of its problem when it is built.

use warpmap_layout::{Axis, Element};
use warpmap_sim::Target;

use super::{VECTOR_BYTES, twos};
use crate::gemm::{Activation, Addend, Dimension, Matrix, Operand, Order, Problem, Scales};

/// How one matrix is stored, as far as that shapes the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub operand: Operand,
    pub element: Element,
    pub order: Order,
    /// False for one matrix that the whole batch shares.
    pub batched: bool,
    /// Each row starts at a multiple of this many elements.
    pub aligned: i64,
    /// Each row is a whole number of vectors of this many elements. It divides `aligned`.
    pub vector: i64,
    /// Whether this is the copy in the workspace, whose rows are padded with zeros to whole vectors.
    pub repacked: bool,
    /// Whether this is the A of a grouped product, whose tiles start at any row.
    pub cut: bool,
}

impl Form {
    fn new(operand: Operand, matrix: Matrix, problem: &Problem) -> Self {
        let Matrix { element, order, .. } = matrix;
        let is_per_group = operand == Operand::B && problem.groups().is_some();
        let batched = is_per_group || matrix.batch != 1 && problem.d.batch != 1;
        let strides = match operand {
            Operand::Bias => 0,
            _ if batched => matrix.pitch | matrix.batch_stride,
            _ => matrix.pitch,
        };
        let aligned = twos(strides, matrix.alignment.min(VECTOR_BYTES) / element.bytes());
        let cut = operand == Operand::A && problem.groups().is_some();
        let form = Self { operand, element, order, batched, aligned, vector: aligned, repacked: false, cut };
        // A group's part of a column of D starts and ends at any element.
        let is_ragged = operand == Operand::D && problem.groups().is_some() && form.contiguous() == Dimension::M;
        Self { vector: if is_ragged { 1 } else { twos(form.contiguous().of(problem), aligned) }, ..form }
    }

    pub fn contiguous(self) -> Dimension {
        self.operand.dimensions()[usize::from(self.order == Order::RowMajor)]
    }

    pub fn is_k_major(self) -> bool {
        self.contiguous() == Dimension::K
    }

    /// In a tile of an input, which has that input's own axis by K.
    pub fn contiguous_axis(self) -> Axis {
        if self.is_k_major() { Axis::Column } else { Axis::Row }
    }

    /// The elements in the widest vector.
    pub fn widest(self) -> i64 {
        VECTOR_BYTES / self.element.bytes()
    }

    /// Tensor cores transpose 16-bit elements only, and a vector along M cannot start where a group does.
    pub fn needs_transposing(self) -> bool {
        !self.is_k_major() && (self.element.bytes() != 2 || self.cut)
    }

    /// The copy that any tensor-core kernel can read.
    pub fn repack(self) -> Self {
        let other = if self.order == Order::RowMajor { Order::ColumnMajor } else { Order::RowMajor };
        let order = if self.needs_transposing() { other } else { self.order };
        Self { order, aligned: self.widest(), vector: self.widest(), repacked: true, ..self }
    }

    pub fn tensor_name(self) -> String {
        let suffix = match (self.repacked, self.operand) {
            (false, _) => "",
            (true, Operand::D) => "_partials",
            (true, _) => "_repacked",
        };
        format!("{}{suffix}", self.operand.name())
    }
}

/// Two problems with one signature run the same compiled kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub a: Form,
    pub b: Form,
    pub up: Option<Form>,
    pub c: Addend<Form>,
    pub d: Form,
    pub bias: Option<Form>,
    pub scales: Option<Scales>,
    pub grouped: bool,
    pub alpha: bool,
    pub activation: Activation,
    /// Whether tensor cores hand their sums over to `f32` registers every few steps.
    pub promotes: bool,
    /// The parts of K whose sums go through the workspace, to be added up by a second kernel. 1 for none.
    pub partials: i64,
    /// Whether kernels overlap their start with the end of the one before.
    pub starts_early: bool,
}

impl Signature {
    pub fn new(problem: &Problem, target: Target) -> Self {
        let form = |operand, matrix| Form::new(operand, matrix, problem);
        let c = match problem.c {
            Addend::None => Addend::None,
            Addend::Separate(c) => Addend::Separate(form(Operand::C, c)),
            Addend::InPlace => Addend::InPlace,
        };
        let is_accurate = problem.input() == Element::E4m3 && !problem.fast_accumulation;
        Self {
            a: form(Operand::A, problem.a),
            b: form(Operand::B, problem.b),
            up: problem.up.map(|up| form(Operand::Up, up)),
            c,
            d: form(Operand::D, problem.d),
            bias: problem.bias.map(|bias| form(Operand::Bias, bias)),
            scales: problem.scales(),
            grouped: problem.groups().is_some(),
            alpha: problem.alpha,
            activation: problem.activation,
            promotes: is_accurate || problem.scales() == Some(Scales::Block),
            partials: 1,
            starts_early: target.is_hopper(),
        }
    }

    /// The type in which products are summed.
    pub fn sum(&self) -> Element {
        if self.a.element.is_integer() { Element::S32 } else { Element::F32 }
    }

    /// The operand whose rows are a kernel's rows, and the other. A kernel that is `swapped` computes Dᵀ = Bᵀ·Aᵀ.
    pub fn sides(&self, swapped: bool) -> [Form; 2] {
        if swapped { [self.b, self.a] } else { [self.a, self.b] }
    }

    /// The part of D that a tile of sums makes. A gated product's tile has both weights side by side.
    pub fn result_tile(&self, [rows, columns, depth]: [i64; 3], swapped: bool) -> [i64; 3] {
        match (self.up, swapped) {
            (None, _) => [rows, columns, depth],
            (Some(_), false) => [rows, columns / 2, depth],
            (Some(_), true) => [rows / 2, columns, depth],
        }
    }

    /// Two for a gated product.
    pub fn sums_per_element(&self) -> usize {
        1 + self.up.iter().len()
    }

    /// What is multiplied.
    pub fn inputs(&self) -> impl Iterator<Item = Form> {
        [self.a, self.b].into_iter().chain(self.up)
    }

    /// The matrices that the epilogue reads and writes.
    pub fn outputs(&self) -> impl Iterator<Item = Form> {
        let c = if let Addend::Separate(c) = self.c { Some(c) } else { None };
        [Some(self.d), c, self.bias].into_iter().flatten()
    }

    /// The most elements that any matrix moves at once along a dimension.
    pub fn vector_along(&self, dimension: Dimension) -> i64 {
        let forms = self.inputs().chain(self.outputs()).chain([self.destination()]);
        forms.filter(|form| form.contiguous() == dimension).map(|form| form.aligned).fold(1, i64::max)
    }

    /// What the main kernel writes: D, or partial sums in D's order.
    pub fn destination(&self) -> Form {
        match self.partials {
            1 => self.d,
            _ => Form { element: self.sum(), aligned: 4, vector: 4, repacked: true, ..self.d },
        }
    }
}
