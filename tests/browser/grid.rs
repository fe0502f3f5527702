//! Finds cells as a reader does, by what is drawn, and not by the data that the page's own script uses.

use std::collections::BTreeSet;

use itertools::iproduct;

use crate::chromium::Chromium;

/// The `nth` visible panel of the page, which should have these rows and columns.
#[derive(Clone, Copy)]
pub struct Grid {
    pub nth: usize,
    pub extent: [i64; 2],
}

impl Grid {
    pub fn first(extent: [i64; 2]) -> Self {
        Self { nth: 0, extent }
    }

    /// A script for the elements of this panel that `selector` finds.
    pub fn find(self, selector: &str) -> String {
        format!("[...document.querySelectorAll('.panel:not([hidden])')[{}].querySelectorAll({selector:?})]", self.nth)
    }

    /// Left, top, width and height in the window.
    pub fn bounds(self, browser: &mut Chromium) -> [f64; 4] {
        let bounds = browser.evaluate(&format!("{}[0].getBoundingClientRect().toJSON()", self.find(".blank")));
        ["x", "y", "width", "height"].map(|key| bounds[key].as_f64().unwrap())
    }

    /// Scrolls a cell to the middle of the window if it can, and gives the point at its centre.
    pub fn reach(self, browser: &mut Chromium, cell: [i64; 2]) -> [f64; 2] {
        let [x, y] = self.centre(self.bounds(browser), cell);
        browser.evaluate(&format!("scrollBy({x} - innerWidth / 2, {y} - innerHeight / 2)"));
        browser.settle();
        self.centre(self.bounds(browser), cell)
    }

    /// What the page says when a cell is pointed at.
    pub fn read(self, browser: &mut Chromium, cell: [i64; 2]) -> String {
        let point = self.reach(browser, cell);
        browser.point(point);
        browser.text("#readout")
    }

    /// The cells that are not faded.
    pub fn lit(self, browser: &mut Chromium) -> BTreeSet<[i64; 2]> {
        let blank = browser.evaluate(&format!(
            "{}.map((rect) => rect.getBBox()).flatMap((box) => [box.width, box.height])",
            self.find(".blank")
        ));
        let bounds = [0.0, 0.0, blank[0].as_f64().unwrap(), blank[1].as_f64().unwrap()];
        let cells: Vec<[i64; 2]> = iproduct!(0..self.extent[0], 0..self.extent[1]).map(Into::into).collect();
        let points: Vec<_> = cells.iter().map(|&cell| self.centre(bounds, cell)).collect();
        let script = format!(
            "((veil) => {points:?}.map(([x, y]) => veil.isPointInFill(new DOMPoint(x, y))))({}[0])",
            self.find(".veil")
        );
        let faded = browser.evaluate(&script);
        cells.into_iter().enumerate().filter(|&(index, _)| faded[index] == false).map(|(_, cell)| cell).collect()
    }

    /// The text that is written at a point of the window.
    pub fn written_at(self, browser: &mut Chromium, [x, y]: [f64; 2]) -> Option<String> {
        let covers =
            format!("(({{ left, right, top, bottom }}) => left < {x} && {x} < right && top < {y} && {y} < bottom)");
        let script =
            format!("{}.find((text) => {covers}(text.getBoundingClientRect()))?.textContent", self.find(".texts text"));
        browser.evaluate(&script).as_str().map(str::to_owned)
    }

    fn centre(self, [left, top, width, height]: [f64; 4], [row, column]: [i64; 2]) -> [f64; 2] {
        let [rows, columns] = self.extent.map(|extent| extent as f64);
        [left + width * (column as f64 + 0.5) / columns, top + height * (row as f64 + 0.5) / rows]
    }
}
