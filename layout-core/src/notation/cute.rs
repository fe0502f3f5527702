//! CuTe's functions and types.

use itertools::Itertools;

use super::{
    ParseError, Value, chain,
    names::{Entry, Evaluated, entry, find, listed},
    operand::Operand,
    syntax::Call,
    value::variant,
};
use crate::{IntTuple, Layout, Nested, Slice, Swizzle, ThreadMap, Tiler};

/// Makes a layout of the first operand, given the others.
type Transform = fn(Layout, &[Operand<'_>]) -> Evaluated<Layout>;
type Function = fn(&[Operand<'_>]) -> Evaluated;

const MANY: usize = usize::MAX;
const TILED: &str = "(LAYOUT,TILER)";

/// These only rearrange indices, so they apply to layouts with basis strides too.
const REINDEXING: &[Entry<Transform>] = &[
    entry("flatten", "(LAYOUT)", 1..=1, |a, _| Ok(a.flatten())),
    entry("filter", "(LAYOUT)", 1..=1, |a, _| Ok(a.filter())),
    entry("transpose", "(LAYOUT)", 1..=1, |a, _| Ok(a.transposed())),
    entry("coalesce", "(LAYOUT[,PROFILE])", 1..=2, |a, rest| {
        Ok(a.coalesce_by(&rest.first().map_or(Ok(1.into()), Operand::tuple)?)?)
    }),
    entry("composition compose", TILED, 2..=2, |a, rest| Ok(a.compose(rest[0].tiler()?)?)),
    entry("logical_divide", TILED, 2..=2, |a, rest| Ok(a.logical_divide(rest[0].tiler()?)?)),
    entry("zipped_divide", TILED, 2..=2, |a, rest| Ok(a.zipped_divide(rest[0].tiler()?)?)),
    entry("tiled_divide", TILED, 2..=2, |a, rest| Ok(a.tiled_divide(rest[0].tiler()?)?)),
    entry("flat_divide", TILED, 2..=2, |a, rest| Ok(a.flat_divide(rest[0].tiler()?)?)),
    entry("get layout", "<MODE,...>(LAYOUT)", 1..=MANY, descend),
    entry("select", "<MODE,...>(LAYOUT)", 2..=MANY, |a, rest| Ok(a.select(&modes(rest)?)?)),
    entry("group_modes group", "<BEGIN,END>(LAYOUT)", 3..=3, |a, rest| {
        Ok(a.group_modes(mode(&rest[0])?..mode(&rest[1])?)?)
    }),
];

const TRANSFORMS: &[Entry<Transform>] = &[
    entry("complement", "(LAYOUT[,SIZE])", 1..=2, |a, rest| {
        Ok(a.complement(rest.first().map_or(Ok(a.unswizzled().cosize()?.into()), Operand::tuple)?)?)
    }),
    entry("right_inverse", "(LAYOUT)", 1..=1, |a, _| Ok(a.right_inverse()?)),
    entry("left_inverse", "(LAYOUT)", 1..=1, |a, _| Ok(a.left_inverse()?)),
    entry("logical_product", TILED, 2..=2, |a, rest| Ok(a.logical_product(rest[0].tiler()?)?)),
    entry("zipped_product", TILED, 2..=2, |a, rest| Ok(a.zipped_product(rest[0].tiler()?)?)),
    entry("tiled_product", TILED, 2..=2, |a, rest| Ok(a.tiled_product(rest[0].tiler()?)?)),
    entry("flat_product", TILED, 2..=2, |a, rest| Ok(a.flat_product(rest[0].tiler()?)?)),
    entry("blocked_product", "(LAYOUT,LAYOUT)", 2..=2, |a, rest| Ok(a.blocked_product(&rest[0].layout()?)?)),
    entry("raked_product", "(LAYOUT,LAYOUT)", 2..=2, |a, rest| Ok(a.raked_product(&rest[0].layout()?)?)),
    entry("tile_to_shape", "(LAYOUT,SHAPE[,ORDER])", 2..=3, |a, rest| {
        let shape = rest[0].tuple()?;
        let order = order(rest.get(1), &shape)?;
        Ok(a.tile_to_shape_ordered(shape, &order)?)
    }),
    entry("upcast", "<N>(LAYOUT)", 2..=2, |a, rest| Ok(a.upcast(rest[0].integer()?)?)),
    entry("downcast", "<N>(LAYOUT)", 2..=2, |a, rest| Ok(a.downcast(rest[0].integer()?)?)),
    entry("max_common_layout", "(LAYOUT,LAYOUT)", 2..=2, |a, rest| Ok(a.max_common_layout(&rest[0].layout()?)?)),
    entry("local_tile", "(LAYOUT,TILER,COORDINATE[,STEP])", 3..=4, local_tile),
    entry("local_partition", "(LAYOUT,THREADS,THREAD)", 3..=3, |a, rest| {
        let (part, offset) = a.local_partition(&rest[0].layout()?, rest[1].integer()?)?;
        Ok(part.shifted(offset)?)
    }),
];

const FUNCTIONS: &[Entry<Function>] = &[
    entry("Sw S Swizzle make_swizzle", "<B,M,S>", 3..=3, |all| {
        Ok(Value::Swizzle(Swizzle::new(all[0].integer()?, all[1].integer()?, all[2].integer()?)?))
    }),
    entry("Int C decltype MMA_Atom MMA_Traits Copy_Traits tensor print print_layout", "<VALUE>", 1..=1, |all| {
        Ok(all[0].value()?.clone())
    }),
    entry("Copy_Atom", "<OPERATION,ELEMENT>", 2..=2, |all| Ok(all[0].value()?.clone())),
    entry("X Underscore None", "", 0..=0, |_| Ok(Value::Blank)),
    entry(
        "Shape Stride Step Coord Tile tuple make_shape make_stride make_step make_coord make_tile make_tuple",
        "(ENTRY,...)",
        1..=MANY,
        |all| Ok(Value::Tuple(all.iter().map(|entry| entry.value().cloned()).try_collect()?)),
    ),
    entry("Layout make_layout", "(SHAPE[,STRIDE])", 1..=MANY, make_layout),
    entry("make_ordered_layout", "(SHAPE,ORDER)", 2..=2, |all| {
        let shape = all[0].tuple()?;
        let order = order(all.get(1), &shape)?;
        Ok(Value::Layout(Layout::ordered(shape, &order)?))
    }),
    entry("ComposedLayout make_composed_layout", "(OUTER,OFFSET,LAYOUT)", 3..=3, chain::evaluate),
    entry("size", "(LAYOUT)", 1..=MANY, |all| Ok(Value::Integer(shaped(all)?.size()))),
    entry("rank", "(LAYOUT)", 1..=MANY, |all| Ok(Value::Integer(shaped(all)?.rank() as i64))),
    entry("shape", "(LAYOUT)", 1..=MANY, |all| Ok(shaped(all)?.shape().into())),
    entry("stride", "(LAYOUT)", 1..=MANY, |all| Ok(descend(all[0].layout()?, &all[1..])?.stride().into())),
    entry("cosize", "(LAYOUT)", 1..=MANY, |all| Ok(Value::Integer(descend(all[0].layout()?, &all[1..])?.cosize()?))),
    entry("max_common_vector", "(LAYOUT,LAYOUT)", 2..=2, |all| {
        Ok(Value::Integer(all[0].layout()?.max_common_vector(&all[1].layout()?)?))
    }),
    entry("idx2crd", "(INDEX,SHAPE[,STRIDE])", 2..=3, |all| {
        let (layout, offset) = (shape_and_stride(&all[1..])?, all[0].integer()?);
        let index = layout.index_of(offset)?.ok_or_else(|| all[0].error(format!("{layout} never gives {offset}")))?;
        Ok(layout.coordinate(index)?.into())
    }),
    entry("crd2idx", "(COORDINATE,SHAPE[,STRIDE])", 2..=3, |all| {
        if let Value::BasisLayout(layout) = all[1].value()? {
            return Ok(layout.at(Layout::compact(layout.shape())?.index(all[0].tuple()?)?)?.into());
        }
        let layout = shape_and_stride(&all[1..])?;
        Ok(Value::Integer(layout.at(layout.index(all[0].tuple()?)?)?))
    }),
    entry("slice slice_", "(COORDINATE,LAYOUT)", 2..=2, |all| Ok(Value::Layout(slice(all)?.0))),
    entry("slice_and_offset", "(COORDINATE,LAYOUT)", 2..=2, |all| {
        slice(all).map(|(layout, offset)| Value::Tuple(vec![Value::Layout(layout), Value::Integer(offset)]))
    }),
    entry("tv", "(LAYOUT,(ROWS,COLUMNS))", 2..=2, |all| {
        let tile = all[1].tuple()?.leaves().into_iter().copied().collect_array();
        let tile = tile.ok_or_else(|| all[1].error("expected (ROWS,COLUMNS)"))?;
        Ok(Value::ThreadMap(ThreadMap::thread_value(&all[0].layout()?, tile)?))
    }),
    entry("make_tiled_copy make_tiled_copy_tv", "(THREADS,VALUES)", 2..=3, |all| {
        // C++ puts a copy atom first, which does not change who touches what.
        let [threads, values] = [2, 1].map(|from_end| all[all.len() - from_end].layout());
        Ok(Value::ThreadMap(ThreadMap::tiled_copy(&threads?, &values?)?))
    }),
    entry("make_tiled_mma TiledMMA", "(ATOM[,WARPS[,PERMUTATION]])", 1..=3, |all| {
        let warps = all.get(1).map_or(Ok(Layout::compact(1)?), Operand::layout)?;
        let permutation = match all.get(2).map(Operand::tiler).transpose()? {
            Some(Tiler::Modes(entries)) => entries,
            single => single.into_iter().collect(),
        };
        Ok(Value::Mma(variant!(all[0], Mma, "an MMA atom")?.tiled(&warps, &permutation)?))
    }),
];

pub(super) fn names() -> impl Iterator<Item = String> {
    listed(REINDEXING).chain(listed(TRANSFORMS)).chain(listed(FUNCTIONS))
}

pub(super) fn call<'a>(whole: &Operand<'a>, call: &'a Call<'a>) -> Evaluated<Option<Value>> {
    // With the templates last, C++'s `upcast<2>(a)` is Python's `upcast(a, 2)`.
    let (name, all) = (call.name.text, whole.parts(call.arguments.iter().chain(&call.templates)));
    let value = match (name, &all[..]) {
        ("composition" | "compose", [_, _, _]) => chain::evaluate(&all)?,
        ("composition" | "compose", [outer, inner]) if let Value::Swizzle(swizzle) = outer.value()? => {
            let inner = inner.layout()?;
            Value::Layout(if swizzle.bits() == 0 { inner } else { chain::link(outer, 0, &inner)? })
        }
        _ if let Some(transform) = find(REINDEXING, name, all.len())? => match all[0].value()? {
            Value::BasisLayout(basis) => Value::BasisLayout(basis.apply(|layout| transform(layout, &all[1..]))?),
            _ => Value::Layout(transform(all[0].layout()?, &all[1..])?),
        },
        _ if let Some(transform) = find(TRANSFORMS, name, all.len())? => {
            Value::Layout(transform(all[0].layout()?, &all[1..])?)
        }
        _ if let Some(function) = find(FUNCTIONS, name, all.len())? => function(&all)?,
        _ => return Ok(None),
    };
    Ok(Some(value))
}

const LEFT: &[&str] = &["LayoutLeft", "GenColMajor"];
const RIGHT: &[&str] = &["LayoutRight", "GenRowMajor"];

fn make_layout(all: &[Operand<'_>]) -> Evaluated {
    Ok(Value::Layout(match all {
        [first, ..] if first.written_layout().is_ok() => {
            Layout::join(&all.iter().map(Operand::written_layout).collect::<Result<Vec<_>, _>>()?)?
        }
        [shape] => shape.layout()?,
        [shape, order] if order.is(LEFT) => shape.layout()?,
        [shape, order] if order.is(RIGHT) => {
            let (shape, mut rest) = (shape.tuple()?, shape.layout()?.size());
            let stride = shape.map(&mut |&extent| {
                rest /= extent;
                if extent == 1 { 0 } else { rest }
            });
            Layout::strided(shape, stride)?
        }
        [shape, stride] => return shape.with_stride(stride),
        _ => return Err(all[2].error("expected only a shape and a stride").into()),
    }))
}

fn shape_and_stride(operands: &[Operand<'_>]) -> Evaluated<Layout> {
    Ok(if let [shape, stride] = operands {
        Layout::strided(shape.tuple()?, stride.tuple()?)?
    } else {
        operands[0].layout()?
    })
}

/// A layout with the shape of the first operand's mode that the others name.
fn shaped(all: &[Operand<'_>]) -> Evaluated<Layout> {
    let whole = match all[0].value()? {
        Value::BasisLayout(layout) => Layout::compact(layout.shape())?,
        _ => all[0].layout()?,
    };
    descend(whole, &all[1..])
}

fn descend(layout: Layout, path: &[Operand<'_>]) -> Evaluated<Layout> {
    Ok(modes(path)?.into_iter().try_fold(layout, |layout, mode| layout.mode(mode))?)
}

fn mode(operand: &Operand<'_>) -> Result<usize, ParseError> {
    operand.integer()?.try_into().map_err(|_| operand.error("modes are numbered from 0"))
}

/// Numbers of modes, given one by one or as a list.
fn modes(operands: &[Operand<'_>]) -> Result<Vec<usize>, ParseError> {
    let numbers = |operand: &Operand<'_>| -> Result<Vec<usize>, ParseError> {
        let numbers: Result<_, _> = operand.tuple()?.leaves().into_iter().map(|&mode| usize::try_from(mode)).collect();
        numbers.map_err(|_| operand.error("modes are numbered from 0"))
    };
    operands.iter().map(numbers).flatten_ok().collect()
}

fn order(written: Option<&Operand<'_>>, shape: &IntTuple) -> Result<Vec<i64>, ParseError> {
    let places = 0..shape.modes().len() as i64;
    match written {
        Some(order) if order.is(RIGHT) => Ok(places.rev().collect()),
        Some(order) if !order.is(LEFT) => Ok(order.tuple()?.leaves().into_iter().copied().collect()),
        _ => Ok(places.collect()),
    }
}

/// C++ puts the coordinate first, and Python the layout.
fn slice(all: &[Operand<'_>]) -> Evaluated<(Layout, i64)> {
    let [coordinate, layout] = if all[0].written_layout().is_ok() { [&all[1], &all[0]] } else { [&all[0], &all[1]] };
    Ok(layout.layout()?.slice(coordinate.slice()?)?)
}

/// A last operand such as `Step<_1,X,_1>` drops from the tiler and the coordinate the entries where it has `X`.
fn local_tile(layout: Layout, rest: &[Operand<'_>]) -> Evaluated<Layout> {
    let (mut tiler, mut coordinate) = (rest[0].tiler()?, rest[1].slice()?);
    if let Some(projection) = rest.get(2) {
        let kept = projection.slice()?.modes().iter().map(|entry| *entry != Slice::from(None)).collect_vec();
        match (&mut tiler, &mut coordinate) {
            (Tiler::Modes(tilers), Nested::Many(entries)) if [tilers.len(), entries.len()] == [kept.len(); 2] => {
                for dropped in kept.iter().positions(|&kept| !kept).rev() {
                    tilers.remove(dropped);
                    entries.remove(dropped);
                }
            }
            _ => return Err(projection.error("expected as many entries as the tiler and the coordinate have").into()),
        }
    }
    let (tile, offset) = layout.local_tile(tiler, coordinate)?;
    Ok(tile.shifted(offset)?)
}
