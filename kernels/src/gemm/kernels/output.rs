//! Where a kernel's sums go: through the epilogue to D, or as they are to the partial sums.

use warpmap_layout::Element;
use warpmap_sim::{
    Builder, Eviction, Index, Partition, Tensor, View,
    tiles::{Fragments, Job, RegisterTile, StorePath, Team},
};

use super::{
    Signature,
    parameters::{Access, Matrices, Parameters},
};
use crate::gemm::{Addend, Dimension, Operand, Scales, epilogue::Epilogue};

/// A tensor with one value for each row of the kernel's tile, for each column, or for all.
#[derive(Clone, Copy)]
struct Vector<'k> {
    tensor: Tensor<'k>,
    along: Option<usize>,
}

impl<'k> Vector<'k> {
    fn load(self, fragments: Fragments<'k>, origin: [Index<'k>; 2]) -> RegisterTile<'k> {
        let line = |axis: usize| self.tensor.window([1, fragments.extent()[axis]], (0, origin[axis]));
        match self.along {
            None => fragments.per_row().per_column().load(self.tensor.window([1, 1], [0, 0])),
            Some(0) => fragments.per_row().load(line(0).transposed()),
            Some(_) => fragments.per_column().load(line(1)),
        }
    }
}

/// The part of D that a team finishes, with the vectors that the epilogue needs for it.
pub struct Patch<'k> {
    job: Job<'k>,
    extent: [i64; 2],
    origin: [Index<'k>; 2],
    bias: Option<RegisterTile<'k>>,
    scales: Option<[RegisterTile<'k>; 2]>,
}

pub struct Output<'k> {
    k: &'k Builder,
    signature: Signature,
    swapped: bool,
    d: Matrices<'k>,
    is_partial: bool,
    c: Option<Matrices<'k>>,
    bias: Option<Vector<'k>>,
    scales: Option<[Vector<'k>; 2]>,
}

impl<'k> Output<'k> {
    /// The main kernel's.
    pub fn new(parameters: &Parameters<'k>, swapped: bool) -> Self {
        let signature = parameters.signature;
        if signature.partials == 1 {
            return Self::of_d(parameters, swapped);
        }
        let d = parameters.declare(signature.destination(), Access::Write).transposed_if(swapped);
        Self { k: parameters.k, signature, swapped, d, is_partial: true, c: None, bias: None, scales: None }
    }

    pub fn of_d(parameters: &Parameters<'k>, swapped: bool) -> Self {
        let Parameters { k, signature, .. } = *parameters;
        let declare = |form, access| parameters.declare(form, access).transposed_if(swapped);
        let d = declare(signature.d, if signature.c == Addend::InPlace { Access::Update } else { Access::Write });
        let c = match signature.c {
            Addend::None => None,
            Addend::Separate(c) => Some(declare(c, Access::Read)),
            Addend::InPlace => Some(d),
        };
        let axis_of = |dimension| usize::from((dimension == Dimension::N) != swapped);
        let bias = signature.bias.map(|bias| Vector {
            tensor: parameters.declare(bias, Access::Read).tensor,
            along: Some(axis_of(Dimension::N)),
        });
        let scale = |(operand, dimension): (Operand, Dimension)| {
            let per_row = signature.scales == Some(Scales::Row);
            let count = if per_row { parameters.extent(dimension) } else { k.index(1) };
            let tensor = k.input(operand.name(), Element::F32, [count]).aligned(4);
            Vector { tensor, along: per_row.then(|| axis_of(dimension)) }
        };
        let has_scales = matches!(signature.scales, Some(Scales::Tensor | Scales::Row));
        Self {
            k,
            signature,
            swapped,
            d,
            is_partial: false,
            c,
            bias,
            scales: has_scales.then(|| [(Operand::ScaleA, Dimension::M), (Operand::ScaleB, Dimension::N)].map(scale)),
        }
    }

    pub fn evicting(mut self, eviction: Eviction) -> Self {
        self.d.tensor = self.d.tensor.evicting(eviction);
        self
    }

    pub fn tensor(&self) -> Tensor<'k> {
        self.d.tensor
    }

    /// Of the part of D that a tile of sums makes.
    pub fn result_extent(&self, [rows, columns]: [i64; 2]) -> [i64; 2] {
        let [height, width, _] = self.signature.result_tile([rows, columns, 1], self.swapped);
        [height, width]
    }

    /// The sums that make each element of D: one tile, or a gated product's two halves.
    pub fn split(&self, sums: RegisterTile<'k>) -> Vec<RegisterTile<'k>> {
        let [rows, columns] = sums.fragments().extent();
        let [height, width] = self.result_extent([rows, columns]);
        match self.signature.up {
            None => vec![sums],
            Some(_) => [[0, 0], [rows - height, columns - width]].map(|at| sums.window([height, width], at)).to_vec(),
        }
    }

    /// Starts the loads for the part of a job's tile that has these fragments and begins at this column of it.
    pub fn patch(&self, job: &Job<'k>, fragments: Fragments<'k>, first_column: Index<'k>) -> Patch<'k> {
        let [row, column] = job.origin();
        let origin = [row, column + first_column];
        Patch {
            job: *job,
            extent: fragments.extent(),
            origin,
            bias: self.bias.map(|bias| bias.load(fragments, origin)),
            scales: self.scales.map(|scales| scales.map(|scale| scale.load(fragments, origin))),
        }
    }

    fn view(&self, patch: &Patch<'k>) -> View<'k> {
        let matrix = self.d.at(patch.job.batch());
        let matrix = if self.is_partial { matrix.at(patch.job.split()) } else { matrix };
        patch.job.crop(matrix).window(patch.extent, patch.origin)
    }

    /// What to store for `piece`, which is a part of the first of `sums`.
    fn values(&self, patch: &Patch<'k>, sums: &[RegisterTile<'k>], piece: RegisterTile<'k>) -> RegisterTile<'k> {
        if self.is_partial {
            return piece;
        }
        let fragments = piece.fragments();
        let share = |tile: RegisterTile<'k>| tile.broadcast(fragments).registers();
        let c = |c: Matrices<'k>| {
            fragments.load(patch.job.crop(c.at(patch.job.batch())).window(patch.extent, patch.origin))
        };
        let epilogue = Epilogue {
            up: sums.get(1).copied().map(share),
            scales: patch.scales.map(|scales| scales.map(share)),
            alpha: self.signature.alpha.then(|| self.k.scalar("alpha")),
            addend: self.c.map(|matrices| (self.k.scalar("beta"), c(matrices).registers())),
            bias: patch.bias.map(share),
            activation: self.signature.activation,
            output: self.signature.d.element,
        };
        piece.map(|sums| epilogue.apply(sums))
    }

    pub fn write(&self, store: &StorePath<'k>, patch: &Patch<'k>, sums: &[RegisterTile<'k>]) {
        store.write_with(sums[0], self.view(patch), |piece| self.values(patch, sums, piece));
    }

    /// Through no shared memory.
    pub fn write_directly(&self, patch: &Patch<'k>, sums: &[RegisterTile<'k>]) {
        self.values(patch, sums, sums[0]).store(self.view(patch));
    }

    /// For the rows after the last group.
    pub fn write_zeros(&self, job: &Job<'k>, team: &Team<'k>) {
        let tile = job.window(self.d.tensor);
        let [rows, columns] = tile.extent();
        let zero = self.k.registers("zero", tile.element(), 1);
        zero.set(0.0);
        self.k.range("element", team.thread(), rows * columns).step(team.threads()).for_each(|element| {
            self.k.store(Partition::whole(), zero, tile.window([1, 1], [element / columns, element % columns]));
        });
    }
}
