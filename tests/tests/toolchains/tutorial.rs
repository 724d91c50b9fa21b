//! Does what `docs/tutorial.md` says, block by block.
//!
//! - A block of `sh` is run. `weir dev` goes on in the background.
//! - A block of `text` must show in the output of the last command or of `weir dev`. In it, `…` stands for anything.
//! - Any other block is saved as a file, under the last name in backticks before it.

use weir_tests::*;

use crate::installation::Installation;

/// The tutorial's port for the broker, which the test replaces with a free one.
const TUTORIAL_PORT: &str = "19092";

#[test]
fn the_tutorial_s_commands_work() {
    let weir = Installation::new();
    let tutorial = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let tutorial = tutorial.replace(TUTORIAL_PORT, &free_port().to_string());
    let prose_and_blocks: Vec<_> = tutorial.split("```").collect();

    let mut dev: Option<Host> = None;
    let mut last_output = String::new();
    let mut checked_lines = 0;
    let (sections, _closing_prose) = prose_and_blocks.as_chunks();
    for [prose, block] in sections {
        let (language, content) = block.split_once('\n').unwrap();
        match language {
            "sh" if content.starts_with("weir dev") => {
                let host = dev.insert(Host::start(&mut weir.shell(&format!("cd orders; exec {content}"))));
                host.says(&["orders starts"]);
            }
            "sh" => {
                let finished = weir.run(&format!("if [ -d orders ]; then cd orders; fi\n{content}")).succeeded();
                last_output = finished.out + &finished.err;
            }
            "text" => {
                for line in content.lines() {
                    await_line(line, &last_output, dev.as_ref());
                    checked_lines += 1;
                }
            }
            _ => {
                let file_name = prose.rsplit('`').nth(1).unwrap();
                std::fs::write(weir.path("orders").join(file_name), content).unwrap();
            }
        }
    }
    assert!(checked_lines > 5);
    dev.unwrap().stop();
}

/// Waits until a line of the last command's output, or of the log of `weir dev`, has all the pieces of `expected`.
fn await_line(expected: &str, last_output: &str, dev: Option<&Host>) {
    let pieces: Vec<_> = expected.split('…').map(str::trim).collect();
    let all_output = || format!("{last_output}{}", dev.map(Host::log).unwrap_or_default());
    let has_pieces = |line: &str| pieces.iter().all(|piece| line.contains(piece));
    until(|| (&pieces, all_output()), |(_, output)| output.lines().any(has_pieces));
}
