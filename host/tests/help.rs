use std::process::Command;

fn help(arguments: &[&str]) -> String {
    String::from_utf8(Command::new(env!("CARGO_BIN_EXE_weir")).args(arguments).arg("--help").output().unwrap().stdout)
        .unwrap()
}

#[test]
fn every_help_has_an_example() {
    let top = help(&[]);
    let listed = top.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.len() > 10 && top.contains("Example:"), "{top}");
    for command in commands {
        let text = help(&[command]);
        assert!(
            text.split_once("Example:").is_some_and(|(_, example)| example.contains(&format!("weir {command}"))),
            "{text}"
        );
    }
}
