//! `warpmap show`.

mod canvas;
mod record;

use clap::{Args, ValueEnum};
use warpmap::{
    Layout, SimtPolicy, Value,
    access::Access,
    picture::{Picture, PictureError, View},
};

use super::{
    Console, Failure, Outcome, Verdict,
    accesses::Accesses,
    expr::{Options, Subject},
};
use canvas::Canvas;

/// Draw a layout, a thread map, an MMA or the banks of an access: in the terminal, as SVG or as a page
#[derive(Args)]
#[command(after_help = "\
A tile that does not fit the terminal is cropped. Move the crop with --at, or see it all with -o FILE.html.

Examples:
  warpmap show '((2,4),(4,2)):((1,8),(2,32))' --at 3,5
  warpmap show SM80_16x8x16_F32F16F16F32_TN --thread 5 -o mma.svg
  warpmap show 'RowMajorTensorOpMultiplicandCrosswise<16,32>' --extent 16x32 --at-offset 72
  warpmap show '(16,64):(64,1)' --beside 'Sw<3,3,3> o (16,64):(64,1)' --element f16 --access ldmatrix.x4 -o banks.html")]
pub struct Show {
    /// A layout, thread map, atom, policy or iterator as CuTe, CUTLASS or pycute writes it; `-` reads standard input
    #[arg(value_name = "EXPR")]
    text: String,
    /// Draw a second value on the right, with the same options, and mark where the two differ
    #[arg(long, visible_alias = "diff", value_name = "EXPR")]
    beside: Option<String>,
    #[command(flatten)]
    canvas: Canvas,
    /// Single out all that this thread touches
    #[arg(long, value_name = "T")]
    thread: Option<i64>,
    /// Single out an element: row,column, or contiguous,strided for a pitch-linear value
    #[arg(long, value_name = "R,C", value_parser = parse_pair, allow_hyphen_values = true)]
    at: Option<[i64; 2]>,
    /// Single out the element of a layout that lies at this offset
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with = "at")]
    at_offset: Option<i64>,
    /// Head the picture with this, in place of the expression
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    accesses: Accesses,
    /// The register at which a FragmentIterator starts [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    offset: Option<i64>,
    /// The version of CUTLASS whose FragmentIterator is drawn
    #[arg(long, value_name = "VERSION", default_value = "1.1")]
    cutlass: Version,
}

#[derive(Clone, Copy, ValueEnum)]
enum Version {
    #[value(name = "1.0", alias = "1.0.0")]
    First,
    #[value(name = "1.1")]
    Mended,
}

/// A value with the element that is singled out in it.
struct Exhibit {
    subject: Subject,
    layout: Option<Layout>,
    at: Option<[i64; 2]>,
}

impl Show {
    pub fn run(self, console: &Console) -> Outcome {
        let (exhibit, accesses) = (self.read(&self.text, console)?, self.accesses.read()?);
        let second = self.beside.as_ref().map(|text| self.read(text, console)).transpose()?;
        if exhibit.layout.is_none() && !accesses.is_empty() {
            return Err(exhibit.subject.unexpected("a layout, as in show LAYOUT --access OP=MAP"));
        }
        let record = console.is_json().then(|| record::of(&self, &exhibit, &accesses, console)).transpose()?;
        let wanted = record.is_none() || self.canvas.is_file();
        // Drawing is what checks that the picked thread and element exist.
        if wanted || self.thread.is_some() || self.at.is_some() {
            let picture = self.draw(&exhibit, &accesses, self.title.as_deref())?;
            let second = second.map(|second| self.draw(&second, &accesses, None)).transpose()?;
            if wanted {
                self.canvas.put(&second.into_iter().fold(picture, Picture::beside), console)?;
            }
        }
        record.map_or(Ok(()), |record| console.print(record))?;
        Ok(Verdict::Holds)
    }

    fn read(&self, text: &str, console: &Console) -> Result<Exhibit, Failure> {
        let mut subject = self.options.read(text, console)?;
        match (&mut subject.value, self.offset) {
            (Value::FragmentIterator(iterator), Some(offset)) => *iterator = iterator.with_offset(offset),
            (_, Some(_)) => console.note("--offset is ignored: only a FragmentIterator takes it; see --at-offset"),
            (_, None) => {}
        }
        let layout = subject.layout()?;
        let at = match (&layout, self.at_offset) {
            (_, None) => self.at,
            (Some(layout), Some(offset)) => layout.coordinate_of(offset)?,
            (None, Some(_)) => return Err(subject.unexpected("a layout for --at-offset")),
        };
        Ok(Exhibit { subject, layout, at })
    }

    fn draw(&self, exhibit: &Exhibit, accesses: &[Access], title: Option<&str>) -> Result<Picture, Failure> {
        let Exhibit { subject, layout, at } = exhibit;
        let finish = |mut view: View| {
            view = at.iter().fold(view, |view, &at| view.at(at));
            view = self.thread.into_iter().fold(view, View::thread);
            if let (Some(offset), None) = (self.at_offset, at) {
                view = view.note(format!("no element lies at offset {offset}"));
            }
            Ok(title.into_iter().fold(view, View::title).draw()?)
        };
        match (&subject.value, layout) {
            (_, Some(layout)) => {
                let pictures = layout_views(subject, layout, accesses)?.into_iter().map(finish);
                pictures.reduce(|upper, lower| Ok(upper?.above(lower?))).expect("there is at least one view")
            }
            (Value::ThreadMap(map), _) => finish(View::map(map)),
            (Value::Mma(mma), _) => finish(View::mma(mma)),
            (Value::MatrixCopy(copy), _) => finish(View::map(&copy.registers()?).title(copy.to_string()).note(COPY)),
            (Value::SimtPolicy(policy), _) => policy_picture(policy, self.thread, finish),
            (Value::FragmentIterator(iterator), _) => finish(match self.cutlass {
                Version::First => View::fragment_v1_0(iterator).note("as in CUTLASS 1.0.0"),
                Version::Mended => View::fragment(iterator),
            }),
            _ => Err(subject.unexpected(DRAWABLE)),
        }
    }
}

impl From<PictureError> for Failure {
    fn from(error: PictureError) -> Self {
        Self::refused(error)
    }
}

const DRAWABLE: &str = "a layout, a thread map, an atom, a SimtPolicy or a FragmentIterator";
const COPY: &str = "the 16-bit elements in each thread's registers; lane r gives the address of row r";

/// One view for each access, or else one of the offsets.
fn layout_views<'a>(subject: &Subject, layout: &'a Layout, accesses: &'a [Access]) -> Result<Vec<View<'a>>, Failure> {
    let named = |view: View<'a>, prefix: String| match &subject.value {
        Value::CutlassLayout(class) => {
            view.title(format!("{prefix}{class}")).axes(class.axes()).note(format!("= {layout}"))
        }
        Value::BitLayout(_) => view.note("rows are threads, and offsets count bits"),
        _ => view,
    };
    if accesses.is_empty() {
        return Ok(vec![named(subject.width()?.into_iter().fold(View::layout(layout), View::element), String::new())]);
    }
    let width = subject.required_width()?;
    Ok(accesses.iter().map(|access| named(View::banks(layout, width, access), format!("{access} on "))).collect())
}

/// The accumulators over the staging strip. A policy that has neither still has its grid of lanes.
fn policy_picture(
    policy: &SimtPolicy,
    thread: Option<i64>,
    finish: impl Fn(View) -> Result<Picture, Failure>,
) -> Result<Picture, Failure> {
    match policy.accumulators().and_then(|accumulators| Ok((accumulators, policy.staged()?))) {
        Ok((accumulators, staged)) => {
            let strip = View::map(&staged).title("the staging strip of each iteration");
            Ok(finish(View::map(&accumulators))?.above(thread.into_iter().fold(strip, View::thread).draw()?))
        }
        Err(reason) => {
            let lanes = policy.lane_layout().layout(policy.lanes())?;
            let note = format!("only the grid of lanes is drawn, as the accumulators have no map: {reason}");
            finish(View::layout(&lanes).title(policy.to_string()).note(note))
        }
    }
}

/// Reads `3,5`, `(3, 5)` or `[3, 5]`.
fn parse_pair(text: &str) -> Result<[i64; 2], &'static str> {
    let bare = text.trim_matches(|c: char| c.is_whitespace() || "()[]".contains(c));
    let pair = bare.split_once(',').and_then(|(i, j)| Some([i.trim().parse().ok()?, j.trim().parse().ok()?]));
    pair.ok_or("give two indices, such as 3,5")
}
