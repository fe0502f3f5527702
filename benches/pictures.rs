//! The time from a value to each form of its picture, for a 128x256 tile.

use criterion::Criterion;
use warpmap::{
    Element, Layout, ThreadMap,
    access::Access,
    picture::{Picture, View},
};

type Form = fn(&Picture) -> String;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tile: Layout = "Sw<3,3,5> o 0 o (128,256):(256,1)".parse()?;
    let map: ThreadMap = "PitchLinearStripminedThreadMap<PitchLinearShape<256,128>,256,1>".parse()?;
    let load = Access::matrices("ldmatrix.x4".parse()?)?;
    let views =
        [("layout", View::layout(&tile)), ("map", View::map(&map)), ("banks", View::banks(&tile, Element::F16, &load))];
    let forms: [(&str, Form); 3] =
        [("terminal", Picture::to_string), ("svg", Picture::to_svg), ("html", Picture::to_html)];

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for ((subject, view), (form, write)) in itertools::iproduct!(views, forms) {
        let name = format!("128x256/{subject}/{form}");
        println!("{name}: {} bytes", write(&view.clone().draw()?).len());
        criterion.bench_function(&name, |bencher| bencher.iter(|| view.clone().draw().map(|picture| write(&picture))));
    }
    criterion.final_summary();
    Ok(())
}
