//! The report page of a user's kernel.

use warpmap::{Claim, Element, Kernel, ProofError, ThreadMap, claim::element, picture::report_page};

use crate::transpose::{self, PLAIN, SWIZZLED};

#[test]
fn a_proof_gives_its_verdict_scope_and_claim() {
    let report = transpose::report(SWIZZLED, true);
    let page = report_page("transpose", &report);
    assert!(page.contains("✓ proved</p>") && page.contains("<b>launch</b>") && !page.contains("Findings"));
    assert!(page.contains(&report.claims()[0]));
}

#[test]
fn the_path_runs_from_the_input_through_shared_memory_to_the_output() {
    let page = report_page("transpose", &transpose::report(SWIZZLED, true));
    let stops: Vec<_> = page.split("<li><p><b>").skip(1).filter_map(|stop| stop.split('<').next()).collect();
    assert_eq!(stops, ["global memory", "registers", "shared memory", "registers", "global memory"]);
    assert!(page.contains("<code>dst[40, 7]</code>"));
}

#[test]
fn a_conflict_is_drawn_on_its_tile() {
    let page = report_page("transpose", &transpose::report(PLAIN, true));
    assert!(page.contains("✓ proved, with bank conflicts"));
    assert!(page.contains(">the tile<") && page.contains(">the banks: 32 wavefronts<"));
}

#[test]
fn a_race_is_drawn_with_its_element_and_its_lanes() {
    let page = report_page("transpose", &transpose::report(SWIZZLED, false));
    let finding = page.split("<article").nth(1).unwrap().split("</article>").next().unwrap();
    assert!(page.contains("✗ not proved") && finding.contains("<span>race</span>"));
    assert!(finding.contains(r#"class="ring""#) && finding.contains("the lanes at each place"));
}

#[test]
fn an_unwritten_element_is_marked_and_names_stay_text() {
    let map = ThreadMap::stripmined([32, 2]).threads(32).build().unwrap();
    let k = Kernel::builder("a<b & </script>", map.threads());
    let src = k.input("<i>src", Element::F32, [4, 32]);
    let dst = k.output("<i>dst", Element::F32, [4, 32]);
    k.copy(&map, src.tile([2, 32], [0, 0]), dst.tile([2, 32], [0, 0]));
    let claim = Claim::each("<i>dst", |[row, column]| element("<i>src", [row, column]));
    let Err(ProofError::Failed(report)) = k.finish().unwrap().prove([], claim) else { panic!("rows 2 and 3 are lost") };
    let page = report_page("<i>title", &report);
    assert!(page.contains("<span>unwritten output</span>") && page.contains(r#"class="ink edge missed""#));
    assert!(page.contains("a&#60;b &#38; &#60;/script&#62;") && !page.contains("<i>"));
}
