//! The cases of `examples/fraud`.

use std::fs;

use weir_tests::*;

#[test]
fn the_example_s_cases_pass() {
    let rig = Rig::embedded();
    // The guest is built with those of the other tests. In a copy without its sources, `weir test` builds nothing.
    let example = repository().join("examples/fraud");
    rig.write("fraud/application.yaml", fs::read(example.join("application.yaml")).unwrap());
    rig.write("fraud/cases.wasm", fs::read(example_guest("fraud", "cases")).unwrap());
    std::os::unix::fs::symlink(example.join("test"), rig.path("fraud/test")).unwrap();

    let finished = rig.weir(&["test", "fraud"]).succeeded();
    assert_has(&(finished.out + &finished.err), &["confirmed", "denied", "ordinary", "unanswered"]);
}
