//! Layouts, thread maps and their notation, through the public API.

mod vectors;
