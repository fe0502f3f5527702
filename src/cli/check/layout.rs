//! `check LAYOUT`.

use itertools::Itertools;
use serde_json::json;
use warpmap::{
    Layout,
    access::{Access, Fix, Width},
};

use super::Report;
use crate::cli::{
    Failure,
    finding::Finding,
    usage::{Checked, check_all, obstacle},
};

pub fn alone(layout: &Layout) -> Result<Report, Failure> {
    let extent @ [rows, _] = layout.extent();
    let finding = match layout.collision()? {
        None => Finding::holds(format!("the {} tile is injective", extent.iter().format("x"))),
        Some(pair) => {
            let [first, second] = pair.map(|index| format!("({},{})", index % rows, index / rows));
            Finding::fault("overlap", format!("elements {first} and {second} share offset {}", layout.at(pair[0])?))
                .rule("a layout that is written through must give each element an offset of its own")
        }
    };
    Ok(Report { json: json!({ "injective": !finding.is_fault(), "instructions": [] }), findings: vec![finding] })
}

/// The last fault carries one fix for them all, since mending one access alone may spoil another.
pub fn accessed(layout: &Layout, width: Width, accesses: &[Access]) -> Result<Report, Failure> {
    let checked = check_all(layout, width, accesses)?;
    let Report { mut json, mut findings } = alone(layout)?;
    json["instructions"] = checked.iter().map(Checked::json).collect();
    findings.extend(checked.iter().map(Checked::finding));
    if let Some(last) = findings.iter().rposition(Finding::is_fault) {
        let fix = Fix::search(layout, width, accesses)?;
        json["fix"] = json!(fix.as_ref().map(|fix| fix.layout().to_string()));
        let advice = fix.map_or_else(|| obstacle(layout, width, accesses), |fix| Ok(fix.to_string()))?;
        let fixed = findings.remove(last).fix(advice);
        findings.insert(last, fixed);
    }
    Ok(Report { json, findings })
}
