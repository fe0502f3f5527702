//! The operands that are multiplied, as the two sides of a kernel see them.

use warpmap_layout::Layout;
use warpmap_sim::{
    Eviction, Index, View,
    tiles::{Job, SharedTile},
};

use super::{
    Form,
    parameters::{Access, Matrices, Parameters},
};
use crate::gemm::Operand;

/// The operand along a kernel's rows or along its columns, as its own axis by K.
pub struct Side<'k> {
    pub form: Form,
    /// One, or a gated product's two weights, which lie one after the other in a stage.
    pub matrices: Vec<Matrices<'k>>,
    /// Which of a job's axes it has.
    pub axis: usize,
    /// Of a stage.
    pub extent: [i64; 2],
}

impl<'k> Side<'k> {
    /// `tile` is that of the sums.
    pub fn both(parameters: &Parameters<'k>, swapped: bool, tile: [i64; 3], eviction: Eviction) -> [Self; 2] {
        let forms = parameters.signature.sides(swapped);
        [0, 1].map(|axis| {
            let form = forms[axis];
            let is_weight = form.operand == Operand::B;
            let declare = |form| {
                let mut matrices = parameters.declare(form, Access::Read).transposed_if(is_weight);
                matrices.tensor = matrices.tensor.evicting(eviction);
                matrices
            };
            let matrices = [form].into_iter().chain(parameters.signature.up.filter(|_| is_weight)).map(declare);
            Self { form, matrices: matrices.collect(), axis, extent: [tile[axis], tile[2]] }
        })
    }

    pub fn stages_name(&self) -> String {
        format!("{}_stages", self.form.operand.name())
    }

    /// A stage, swizzled unless its side has a layout of its own.
    pub fn stage_tile(&self, layouts: &[Option<Layout>; 2]) -> SharedTile<'k> {
        let Self { form, extent, axis, .. } = *self;
        match layouts[axis].clone() {
            Some(layout) => SharedTile::new(&self.stages_name(), form.element, layout),
            None => SharedTile::swizzled(&self.stages_name(), form.element, extent, form.contiguous_axis()),
        }
    }

    /// What a stage holds in a step: each view of a matrix, with where it starts in the stage.
    pub fn sources(&self, job: &Job<'k>, step: Index<'k>) -> Vec<(View<'k>, [i64; 2])> {
        let [rows, depth] = self.extent;
        let rows = rows / self.matrices.len() as i64;
        let origin = [job.origin()[self.axis], step * depth];
        let source = |(place, matrices): (i64, &Matrices<'k>)| {
            (matrices.at(job.batch()).window([rows, depth], origin), [place * rows, 0])
        };
        (0..).zip(&self.matrices).map(source).collect()
    }
}
