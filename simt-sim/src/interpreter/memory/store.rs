//! What the finished clusters have written to one buffer.

use super::geometry::Geometry;
use crate::domain::{Cell, Progression};

/// Elements in a page.
pub const PAGE: usize = 32;

/// Who wrote an element: a place in a list of writers, plus one. 0 is nobody.
pub type Mark = u32;

#[derive(Clone)]
enum Page {
    /// As one instruction left it, or as it was at the start.
    Even(Progression, Mark),
    Listed(Box<([Cell; PAGE], [Mark; PAGE])>),
}

/// Elements go by their numbers.
pub struct Store {
    pub geometry: Geometry,
    /// Empty for a buffer that nothing writes.
    pages: Vec<Page>,
}

impl Store {
    pub fn new(geometry: Geometry, is_written: bool) -> Self {
        let pages = if is_written { geometry.size.div_ceil(PAGE) } else { 0 };
        Self { geometry, pages: vec![Page::Even(Progression::ZEROS, 0); pages] }
    }

    #[inline]
    pub fn is_input(&self) -> bool {
        self.pages.is_empty()
    }

    /// An element's cell and its last writer.
    #[inline]
    pub fn get(&self, number: usize) -> (Cell, Mark) {
        match &self.pages[number / PAGE] {
            Page::Even(cells, writer) => (cells.at(number % PAGE), *writer),
            Page::Listed(page) => (page.0[number % PAGE], page.1[number % PAGE]),
        }
    }

    /// The cells from `number` to the end of its page, and their writer, if they are kept as one.
    #[inline]
    pub fn rest_of_page(&self, number: usize) -> Option<(Progression, Mark)> {
        match self.pages[number / PAGE] {
            Page::Even(cells, writer) => Some((cells.skip(number % PAGE), writer)),
            Page::Listed(_) => None,
        }
    }

    /// Copies the cells from `number` on, and stops at a page in which some of them have no writer.
    #[inline]
    pub fn read_written(&self, mut number: usize, mut cells: &mut [Cell]) -> Option<()> {
        while !cells.is_empty() {
            let within = number % PAGE;
            let part = cells.split_off_mut(..cells.len().min(PAGE - within))?;
            match &self.pages[number / PAGE] {
                Page::Even(page, 1..) => page.skip(within).fill(part),
                Page::Listed(page) if !page.1[within..][..part.len()].contains(&0) => {
                    part.copy_from_slice(&page.0[within..][..part.len()])
                }
                _ => return None,
            }
            number += part.len();
        }
        Some(())
    }

    /// Sets the whole page that starts at `first`.
    pub fn set_page(&mut self, first: usize, cells: Progression, writer: Mark) {
        self.pages[first / PAGE] = Page::Even(cells, writer);
    }

    #[inline]
    pub fn set(&mut self, number: usize, cell: Cell, writer: Mark) {
        let page = &mut self.pages[number / PAGE];
        if let Page::Even(cells, writer) = *page {
            *page = Page::Listed(Box::new((std::array::from_fn(|index| cells.at(index)), [writer; PAGE])));
        }
        if let Page::Listed(page) = page {
            (page.0[number % PAGE], page.1[number % PAGE]) = (cell, writer);
        }
    }
}
