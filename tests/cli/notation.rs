//! The examples of the manual's page on notation.

use itertools::Itertools;
use warpmap::Value;

#[test]
fn each_example_prints_as_the_manual_says() {
    let tables = include_str!("../../docs/notation.md").split("\n\n").filter(|table| table.contains("| Prints as |"));
    let examples = tables.flat_map(|table| table.lines().skip(2)).collect_vec();
    assert!(!examples.is_empty());
    for row in examples {
        let (text, printed) = row.split('`').skip(1).step_by(2).next_tuple().unwrap();
        assert_eq!(text.parse::<Value>().map(|value| value.to_string()), Ok(printed.to_owned()), "{text}");
    }
}
