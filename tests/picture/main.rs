//! Tests of the pictures through the library's API.

mod forms;
mod limits;
mod report;
mod transpose;
mod views;

use warpmap::{Layout, ThreadMap};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

fn tv(text: &str, tile: [i64; 2]) -> ThreadMap {
    ThreadMap::thread_value(&layout(text), tile).unwrap()
}
