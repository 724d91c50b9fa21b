//! Does what the tutorial says.

use weir_tests::*;

use crate::newcomer::Desk;

/// A block of `sh` is run, `weir dev` in the background. A block of `text` must show in the output of what came before,
/// where `…` stands for anything. Any other block is saved under the name in backticks that last preceded it.
#[test]
fn the_tutorial_s_commands_work() {
    let (desk, port) = (Desk::new(), free_port().to_string());
    let tutorial = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap().replace("19092", &port);
    let pieces: Vec<_> = tutorial.split("```").collect();
    let (mut dev, mut output, mut checked) = (None::<Host>, String::new(), 0);
    for [prose, block] in pieces.as_chunks().0 {
        match block.split_once('\n').unwrap() {
            ("sh", script) if script.starts_with("weir dev") => {
                dev.insert(Host::start(&mut desk.shell(&format!("cd orders; exec {script}")))).says(&["orders starts"]);
            }
            ("sh", script) => {
                let finished = desk.run(&format!("if [ -d orders ]; then cd orders; fi\n{script}")).succeeded();
                output = finished.out + &finished.err;
            }
            ("text", expected) => {
                for pieces in expected.lines().map(|line| line.split('…').map(str::trim).collect::<Vec<_>>()) {
                    let has_it =
                        |text: &String| text.lines().any(|line| pieces.iter().all(|piece| line.contains(piece)));
                    until(
                        || (&pieces, output.clone() + &dev.as_ref().map(Host::log).unwrap_or_default()),
                        |(_, text)| has_it(text),
                    );
                    checked += 1;
                }
            }
            (_, content) => {
                std::fs::write(desk.path("orders").join(prose.rsplit('`').nth(1).unwrap()), content).unwrap()
            }
        }
    }
    assert!(checked > 5);
    dev.unwrap().stop();
}
