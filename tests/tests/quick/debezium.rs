//! Does what `docs/debezium.md` says. A block of `sh` is run, and a block of `json` after it is what it prints.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use weir_tests::kafka::Kafka;
use weir_tests::*;

use crate::dev_registry::Dev;

fn example() -> PathBuf {
    repository().join("examples/debezium")
}

#[test]
fn the_example_s_cases_pass() {
    let rig = Rig::embedded();
    let finished = rig.weir(&["test", example().to_str().unwrap()]).succeeded();
    assert_has(&(finished.out + &finished.err), &["deletion", "truncation", "update"]);
}

#[test]
fn the_page_s_commands_give_what_it_shows_with_no_other_program() {
    let page = std::fs::read_to_string(repository().join("docs/debezium.md")).unwrap();
    let mut blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    assert_eq!(blocks.next(), Some(("sh", "weir dev .\n")));
    let dev = Dev::start(&[example().to_str().unwrap()]);
    dev.host.reaches("customers", "running");

    let mut printed = String::new();
    let mut checked = 0;
    for (language, content) in blocks {
        match language {
            "sh" => printed = run_script(&dev, content),
            "json" => {
                assert_shows(content, &printed);
                checked += 1;
            }
            _ => {}
        }
    }
    assert_eq!(checked, 4);

    let consume = |arguments| Finished::of(&mut shell(&dev, &format!("weir consume {arguments}")), b"").succeeded();
    let tombstones = consume("--envelope customers").lines().into_iter().filter(|record| record["value"].is_null());
    assert_eq!(field(&Vec::from_iter(tombstones), "key"), json!([r#"{"id":2}"#]));
    assert_eq!(consume("customer-orders").lines().len(), 3);
    assert_eq!(consume("weir.json-streams.customers.dead-letters").out, "");
    // The events are Avro, and `weir consume` finds their schema.
    let events = Kafka(dev.broker.clone()).read("shop.public.customers");
    assert!(events.iter().filter_map(|event| event.value.as_ref()).all(|value| value[0] == 0));
    let events = consume("shop.public.customers").lines();
    let operations: BTreeSet<_> = events.iter().filter_map(|event| event["op"].as_str()).collect();
    assert_eq!(operations, ["c", "d", "r", "u"].into());
    dev.host.stop();
}

/// In the script, `weir` has the flags that `weir dev` has printed, and no other program is found.
fn shell(dev: &Dev, script: &str) -> std::process::Command {
    let config = dev.rig.path("conf/application.conf");
    let weir = format!("weir() {{ {:?} -C {config:?} {} \"$@\"; }}", binary(), dev.flags);
    let mut command = dev.rig.command_of(Path::new("/bin/sh"), &["-ec", &format!("{weir}\n{script}")]);
    command.current_dir(example()).env("PATH", dev.rig.path("apps"));
    command
}

/// `weir consume --count` waits for ever, so the script runs in the background.
fn run_script(dev: &Dev, script: &str) -> String {
    let shell = Host::start(&mut shell(dev, &format!("{script}echo the end")));
    shell.says(&["the end"]);
    shell.log().replace("the end\n", "")
}

/// Partitions have no order between them. A line `…` stands for any others.
#[track_caller]
fn assert_shows(shown: &str, printed: &str) {
    let mut rest: Vec<_> = printed.lines().collect();
    for line in shown.lines().filter(|line| *line != "…") {
        let index = rest.iter().position(|other| *other == line);
        rest.remove(index.unwrap_or_else(|| panic!("{line} is not in:\n{printed}")));
    }
    assert_eq!(rest.is_empty(), !shown.contains('…'), "{printed}");
}
