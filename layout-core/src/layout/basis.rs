//! Layouts with basis strides, which give coordinates rather than offsets.

use std::{collections::BTreeMap, fmt, iter};

use itertools::Itertools;

use crate::{
    IntTuple, Layout, LayoutError, Nested,
    error::{Result, add, mul},
};

/// A layout such as `(4,8):(1@0,1@1)`. The stride `k@j` steps by `k` along axis `j`, and `k@i@j` along entry `i` of it.
///
/// ```
/// let tile: warpmap_layout::BasisLayout = "(4,8):(1@1,2@0)".parse()?;
/// assert_eq!(tile.at(7)?.to_string(), "(2,3)");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BasisLayout {
    /// The shape, with each stride's `k`.
    steps: Layout,
    /// The axis of each leaf, outermost entry first. It is empty for the plain stride 0.
    axes: Vec<Path>,
}

type Path = Vec<i64>;

const MOST_AXES: i64 = 64;

impl BasisLayout {
    pub(crate) fn new(shape: IntTuple, stride: &Nested<(i64, Path)>) -> Result<Self> {
        let refuse = |reason: String| Err(LayoutError::invalid("layout", reason));
        let leaves = stride.leaves();
        let axes = leaves.iter().map(|(_, path)| path).filter(|path| !path.is_empty()).sorted().dedup();
        if let Some((step, _)) = leaves.iter().find(|(step, path)| *step != 0 && path.is_empty()) {
            refuse(format!("beside basis strides, the stride {step} needs an axis, as in {step}@0"))
        } else if axes.clone().flatten().any(|axis| !(0..MOST_AXES).contains(axis)) {
            refuse(format!("axes are numbered from 0 to {}", MOST_AXES - 1))
        } else if axes.tuple_windows().any(|(whole, part)| part.starts_with(whole)) {
            refuse("an axis cannot be both an integer and a tuple".into())
        } else {
            let steps = Layout::strided(shape, stride.map(&mut |(step, _)| *step))?;
            Ok(Self { steps, axes: leaves.into_iter().map(|(_, path)| path.clone()).collect() })
        }
    }

    /// The shape.
    pub fn shape(&self) -> IntTuple {
        self.steps.shape()
    }

    /// `[rows, columns]`, as for a [`Layout`].
    pub fn extent(&self) -> [i64; 2] {
        self.steps.extent()
    }

    /// The coordinate of an index.
    pub fn at(&self, index: i64) -> Result<IntTuple> {
        let (digits, mut coordinate) = (self.steps.coordinate(index)?, IntTuple::from(0));
        for (digit, (leaf, path)) in iter::zip(digits.leaves(), self.steps.base().leaves().zip(&self.axes)) {
            advance(&mut coordinate, path, digit * leaf.stride);
        }
        Ok(coordinate)
    }

    /// Applies an operation of the algebra, by giving each axis its own bit field of a plain offset.
    ///
    /// A field that overflowed would carry into its neighbour. So the operation runs with the fields in both orders,
    /// where that neighbour differs, and the two answers must agree.
    pub(crate) fn apply<E: From<LayoutError>>(
        &self,
        operation: impl Fn(Layout) -> Result<Layout, E>,
    ) -> Result<Self, E> {
        let mut widths = BTreeMap::<&Path, i64>::new();
        for (leaf, path) in self.steps.base().leaves().zip(&self.axes).filter(|(_, path)| !path.is_empty()) {
            let reach = widths.entry(path).or_insert(1);
            *reach = add(*reach, mul(leaf.extent, leaf.stride.abs())?)?;
        }
        let mut fields = widths.into_iter().map(|(path, reach)| (path, i64::from(reach.ilog2()) + 2)).collect_vec();
        let spare = 62 - fields.iter().map(|(_, bits)| bits).sum::<i64>();
        if spare < 0 {
            return Err(LayoutError::Overflow.into());
        }
        let share = spare / fields.len().max(1) as i64;
        fields.iter_mut().for_each(|(_, bits)| *bits += share);
        let forwards = Self::decode(&operation(self.encode(&fields)?)?, &fields)?;
        fields.reverse();
        let backwards = Self::decode(&operation(self.encode(&fields)?)?, &fields)?;
        if forwards == backwards { Ok(forwards) } else { Err(LayoutError::Overflow.into()) }
    }

    fn encode(&self, fields: &[(&Path, i64)]) -> Result<Layout> {
        let start = |path: &Path| fields.iter().take_while(|field| field.0 != path).map(|field| field.1).sum::<i64>();
        let mut axes = self.axes.iter();
        Layout::strided(self.shape(), self.steps.stride().map(&mut |step| step << axes.next().map_or(0, start)))
    }

    fn decode(layout: &Layout, fields: &[(&Path, i64)]) -> Result<Self> {
        let mut mixed = false;
        let stride = layout.stride().map(&mut |&stride| {
            let mut rest = i128::from(stride);
            let steps = fields.iter().map(|&(path, bits)| {
                let step = (rest + (1 << (bits - 1))).rem_euclid(1 << bits) - (1 << (bits - 1));
                rest = (rest - step) >> bits;
                (step as i64, path.clone())
            });
            let steps = steps.filter(|(step, _)| *step != 0).collect_vec();
            mixed |= steps.len() > 1 || rest != 0;
            steps.into_iter().next().unwrap_or_default()
        });
        if mixed {
            return Err(LayoutError::unlawful("layout", "a stride would step along two axes at once".into()));
        }
        Self::new(layout.shape(), &stride)
    }
}

fn advance(coordinate: &mut IntTuple, path: &[i64], by: i64) {
    match (path.split_first(), &mut *coordinate) {
        (None, Nested::One(value)) => *value += by,
        (None, Nested::Many(_)) => {}
        (Some(_), Nested::One(_)) => {
            *coordinate = Nested::Many(Vec::new());
            advance(coordinate, path, by);
        }
        (Some((&axis, rest)), Nested::Many(entries)) => {
            entries.resize(entries.len().max(axis as usize + 1), 0.into());
            advance(&mut entries[axis as usize], rest, by);
        }
    }
}

impl fmt::Display for BasisLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut axes = self.axes.iter();
        let mut spell = |step: &i64| iter::once(step).chain(axes.next().into_iter().flatten().rev()).join("@");
        write!(f, "{}:{}", self.shape(), self.steps.stride().map(&mut spell))
    }
}
