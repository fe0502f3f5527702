//! Pictures as SVG files: headings, drawings and a legend, each put in its place.

use askama::Template;
use itertools::Itertools;

use super::{
    Legend,
    drawing::{Drawing, Measure, cell_text, prose, swatch_width},
    plate::Plate,
    wrap,
};
use crate::picture::{
    Picture,
    model::{Note, Section},
};

const MARGIN: usize = 20;
const LINE: usize = 19;
/// Headings may stretch a narrow section to this.
const HEADING_WIDTH: usize = 480;
/// The width of a character of a title.
const TITLE_CHARACTER: usize = 8;

pub fn render(picture: &Picture) -> String {
    let rows = picture.rows.iter().map(|row| {
        let mut parts = row.iter().map(section).collect_vec();
        let tallest = parts.iter().map(|[heading, _]| heading.height).max().unwrap_or(0);
        parts.iter_mut().for_each(|[heading, _]| heading.height = tallest);
        Block::abreast(parts.into_iter().map(|part| Block::stacked(part, 12)), 40)
    });
    let body = Block::stacked(rows, 26);
    let legend = legend(picture, body.width);
    let whole = Block::stacked([body, legend], 14);
    let title = wrap(&picture.title(), usize::MAX).concat();
    File { title, width: whole.width + 2 * MARGIN, height: whole.height + 2 * MARGIN, items: whole.items }.to_string()
}

#[derive(Template)]
#[template(path = "picture.svg")]
struct File {
    title: String,
    width: usize,
    height: usize,
    items: Vec<([usize; 2], Item)>,
}

enum Item {
    Text { class: &'static str, text: String },
    Drawing(String),
    Hue { hue: usize, name: String, width: usize },
    Mark(&'static str),
}

/// Items, each with its x and y, in a rectangle.
#[derive(Default)]
struct Block {
    width: usize,
    height: usize,
    items: Vec<([usize; 2], Item)>,
}

impl Block {
    fn of(item: Item, width: usize, height: usize) -> Self {
        Self { width, height, items: vec![([0, 0], item)] }
    }

    fn with(mut self, other: Self, [left, top]: [usize; 2]) -> Self {
        self.width = self.width.max(left + other.width);
        self.height = self.height.max(top + other.height);
        self.items.extend(other.items.into_iter().map(|([x, y], item)| ([left + x, top + y], item)));
        self
    }

    fn abreast(blocks: impl IntoIterator<Item = Self>, gap: usize) -> Self {
        let join = |left: Self, right| {
            let x = left.width + gap;
            left.with(right, [x, 0])
        };
        blocks.into_iter().reduce(join).unwrap_or_default()
    }

    fn stacked(blocks: impl IntoIterator<Item = Self>, gap: usize) -> Self {
        let join = |upper: Self, lower| {
            let y = upper.height + gap;
            upper.with(lower, [0, y])
        };
        blocks.into_iter().reduce(join).unwrap_or_default()
    }
}

/// A section's heading and its body.
fn section(section: &Section) -> [Block; 2] {
    let plates = Plate::rows_of(section);
    let measure = Measure::of(plates.iter().flatten());
    let panel = |plate| {
        let drawing = Drawing::new(plate, measure);
        Block::of(Item::Drawing(drawing.to_string()), drawing.width(), drawing.height())
    };
    let rows = plates.iter().map(|row| Block::abreast(row.iter().map(panel), 20)).collect_vec();
    let width = rows.iter().map(|row| row.width).max().unwrap_or(0);
    let flush_right = |row: Block| {
        let indent = width - row.width;
        Block::default().with(row, [indent, 0])
    };

    let lines = |text: &str, class, character: usize| {
        wrap(text, width.max(HEADING_WIDTH) / character).into_iter().map(move |text| {
            let width = character * text.chars().count();
            Block::of(Item::Text { class, text }, width, LINE)
        })
    };
    let notes = section.notes.iter().flat_map(|note: &Note| lines(&note.text(), note.class(), prose("n")));
    let heading = lines(&section.title, "title", TITLE_CHARACTER).chain(notes);
    [Block::stacked(heading, 0), Block::stacked(rows.into_iter().map(flush_right), 14)]
}

fn legend(picture: &Picture, width: usize) -> Block {
    let Legend { labels, keys, marks } = Legend::of(picture);
    let text = |text: &str| Block::of(Item::Text { class: "name", text: text.to_owned() }, cell_text(text.len()), LINE);
    let hue = |(hue, name): (usize, &String)| {
        let width = swatch_width(name);
        Block::of(Item::Hue { hue, name: name.clone(), width }, width, LINE)
    };
    let keys = keys
        .iter()
        .map(|key| Block::abreast([text(&key.caption), Block::abreast(key.names.iter().enumerate().map(hue), 1)], 6));
    let marks =
        marks.iter().map(|mark| Block::abreast([Block::of(Item::Mark(mark.name()), 24, LINE), text(mark.name())], 6));

    let mut lines: Vec<Block> = Vec::new();
    for entry in labels.iter().map(|label| text(label)).chain(keys).chain(marks) {
        let line = lines.pop_if(|line| line.width + MARGIN + entry.width <= width.max(HEADING_WIDTH));
        lines.push(Block::abreast(line.into_iter().chain([entry]), MARGIN));
    }
    Block::stacked(lines, 5)
}
