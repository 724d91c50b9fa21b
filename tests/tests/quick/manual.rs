//! The manual's links lead somewhere, and `weir check` accepts its examples.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use weir_tests::*;

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut problems = Vec::new();
    let mut checked = 0;
    for page in pages() {
        for link in &page.links {
            if link.target.contains("://") || link.target.starts_with("mailto:") {
                continue;
            }
            checked += 1;
            if let Err(problem) = follow(&page.path, &link.target) {
                problems.push(format!("{}: `{}` {problem}", page.place(link.line), link.target));
            }
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
    assert!(checked > 100, "only {checked} links were found");
}

/// A step of that walk starts with a link to a file, and then names a function: ``1. [`a.rs`](../a.rs), `poll`, ...``.
#[test]
fn the_architecture_page_s_walk_names_functions_that_exist() {
    let docs = repository().join("docs");
    let mut checked = 0;
    for line in fs::read_to_string(docs.join("architecture.md")).unwrap().lines() {
        let Some((link, rest)) = line.split_once(".rs), `") else { continue };
        let (_, file) = link.rsplit_once('(').unwrap();
        let (function, _) = rest.split_once('`').unwrap();
        let source = fs::read_to_string(docs.join(format!("{file}.rs"))).unwrap();
        assert!(source.contains(&format!("fn {function}(")), "{file}.rs has no function {function}");
        checked += 1;
    }
    assert!(checked > 10, "only {checked} steps were found");
}

#[test]
fn every_manifest_passes_weir_check() {
    let mut problems = Vec::new();
    let mut checked = 0;
    for page in pages() {
        for block in &page.blocks {
            let outcome = if let Some(manifest) = as_manifest(block) {
                checked += 1;
                check_manifest(&manifest)
            } else if resembles_manifest(block) {
                Err("write a manifest as a `yaml` block: whole, from `parts:`, or as a list of parts".into())
            } else {
                Ok(())
            };
            if let Err(problem) = outcome {
                problems.push(format!("{}: {problem}", page.place(block.line)));
            }
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
    assert!(checked > 10, "only {checked} manifests were found");
}

#[test]
fn every_config_passes_weir_check() {
    let mut problems = Vec::new();
    let mut checked = 0;
    for page in pages() {
        for block in page.blocks.iter().filter(|block| block.language == "hocon") {
            checked += 1;
            if let Err(problem) = check_config(&block.text) {
                problems.push(format!("{}: {problem}", page.place(block.line)));
            }
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
    assert!(checked > 5, "only {checked} configs were found");
}

#[test]
fn headings_get_the_anchors_that_github_gives_them() {
    let page = Page::parse(Path::new("page.md"), "# A join's state\n## `weir run`, re-run_2\n## Logs\n## Logs\n");
    assert_eq!(page.anchors, ["a-joins-state", "weir-run-re-run_2", "logs", "logs-1"]);
}

/// What the tests need of one Markdown file.
#[derive(Default)]
struct Page {
    path: PathBuf,
    anchors: Vec<String>,
    links: Vec<Link>,
    blocks: Vec<Block>,
}

/// A link or an image.
struct Link {
    line: usize,
    target: String,
}

/// A code block.
struct Block {
    line: usize,
    language: String,
    text: String,
}

impl Page {
    fn read(path: &Path) -> Self {
        Self::parse(path, &fs::read_to_string(path).unwrap())
    }

    fn parse(path: &Path, markdown: &str) -> Self {
        let mut page = Self { path: path.into(), ..Self::default() };
        // The text since the latest heading or code block began.
        let mut text = String::new();
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = || markdown[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Link { line: line(), target: dest_url.to_string() });
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    page.blocks.push(Block { line: line(), language, text: String::new() });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = text.clone(),
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::Html(html) | Event::InlineHtml(html) => {
                    let has_link = html.contains("href=") || html.contains("src=");
                    assert!(!has_link, "{}: write the link in Markdown, so that it is checked", page.place(line()));
                }
                _ => {}
            }
        }
        page
    }

    /// GitHub drops punctuation, turns spaces into dashes, and numbers an anchor that is already taken.
    fn add_anchor(&mut self, heading: &str) {
        let mut slug = heading.to_lowercase().replace(' ', "-");
        slug.retain(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
        let mut anchor = slug.clone();
        let mut repeats = 0;
        while self.anchors.contains(&anchor) {
            repeats += 1;
            anchor = format!("{slug}-{repeats}");
        }
        self.anchors.push(anchor);
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path.strip_prefix(repository()).unwrap().display())
    }
}

/// The Markdown files in the repository's root and in `docs/`.
fn pages() -> Vec<Page> {
    let mut paths = Vec::new();
    for folder in [repository().to_owned(), repository().join("docs"), repository().join("examples/fraud")] {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if is_markdown(&path) {
                paths.push(path);
            }
        }
    }
    assert!(paths.len() > 10, "only {} pages were found", paths.len());
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn follow(page: &Path, target: &str) -> Result<(), &'static str> {
    let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    let Ok(path) = path.canonicalize() else {
        return Err("does not exist");
    };
    if !path.starts_with(repository().canonicalize().unwrap()) {
        return Err("is outside the repository");
    }
    if fragment.is_empty() {
        return Ok(());
    }
    if is_markdown(&path) && Page::read(&path).anchors.iter().any(|anchor| anchor == fragment) {
        return Ok(());
    }
    Err("names no heading")
}

/// The manifest that a block shows, with the fields added that a fragment leaves out.
fn as_manifest(block: &Block) -> Option<String> {
    const HEAD: &str = "application: example\nversion: \"1\"\n";
    if block.language != "yaml" {
        return None;
    }
    let text = &block.text;
    let first_line = text.lines().find(|line| !line.starts_with('#'))?;
    if text.lines().any(|line| line.starts_with("application:")) {
        Some(text.clone())
    } else if first_line.starts_with("parts:") {
        Some(format!("{HEAD}{text}"))
    } else if starts_part(first_line) {
        Some(format!("{HEAD}parts:\n{text}"))
    } else {
        None
    }
}

fn starts_part(line: &str) -> bool {
    let Some(item) = line.trim_start().strip_prefix("- ") else {
        return false;
    };
    let first_field = item.trim_start_matches(['{', ' ']);
    first_field.starts_with("type:") || first_field.starts_with("name:")
}

/// Keeps a manifest in another form from going unchecked. Every part has one of these fields.
fn resembles_manifest(block: &Block) -> bool {
    const FIELDS: [&str; 5] = ["fromTopic", "fromTopics", "fromStream", "fromStreams", "aggregateType"];
    let unquoted = block.text.replace('"', "");
    FIELDS.iter().any(|field| unquoted.contains(&format!("{field}:")))
}

fn check_manifest(manifest: &str) -> Result<(), String> {
    let rig = Rig::embedded();
    rig.write("apps/example/application.yaml", manifest);
    for part in split_into_parts(manifest) {
        for word in words(&part) {
            if word.ends_with(".wasm") {
                rig.write(&format!("apps/example/{word}"), fs::read(guest_for(&part)).unwrap());
            } else if word.ends_with(".jq") {
                rig.write(&format!("apps/example/{word}"), ".");
            } else if word.ends_with(".proto") {
                rig.write(&format!("apps/example/{word}"), "syntax = 'proto3'; package shop; message Priced {}");
            } else if let Some(path) = word.strip_prefix("config:") {
                // A number is valid as a name, a size and a duration.
                rig.configure(&format!("shared.{path} = 1000"));
            }
        }
    }
    let finished = rig.weir(&["check", "apps"]);
    if is_accepted(&finished) { Ok(()) } else { Err(finished.err) }
}

/// The text of each part, after the text that comes before the first.
fn split_into_parts(manifest: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    for line in manifest.split_inclusive('\n') {
        if starts_part(line) {
            parts.push(String::new());
        }
        parts.last_mut().unwrap().push_str(line);
    }
    parts
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\n', ',', '"', '\'', '{', '}', '[', ']'])
}

/// `weir check` starts each guest, so it must be of the WIT world that its part calls for.
fn guest_for(part: &str) -> PathBuf {
    if part.contains("type: aggregate") {
        guest("adder")
    } else if part.contains("stateful: true") {
        guest("keeper")
    } else {
        guest("relay")
    }
}

fn check_config(config: &str) -> Result<(), String> {
    let rig = Rig::embedded();
    rig.stream("");
    // This entry comes last, so that no example makes weir write outside the tests' folders.
    let data_directory = target().join("tmp/data");
    rig.write("example.conf", format!("{config}\ndataDirectory = {data_directory:?}\n"));

    let mut command = rig.command(&["check", "--config", "example.conf", "apps"]);
    for substitution in config.split("${").skip(1) {
        let (name, _) = substitution.split_once('}').ok_or("`${` is not closed")?;
        command.env(name.trim_start_matches('?'), value_of_variable(name));
    }
    let finished = Finished::of(&mut command, b"");
    if is_accepted(&finished) || lacks_only_key_files(config, &finished) { Ok(()) } else { Err(finished.err) }
}

fn value_of_variable(name: &str) -> &'static str {
    if name.contains("JAAS") {
        r#"org.apache.kafka.common.security.scram.ScramLoginModule required username="user" password="password";"#
    } else {
        "long-enough-for-a-token"
    }
}

/// An unknown config entry gets only a warning, but is a mistake in an example.
fn is_accepted(finished: &Finished) -> bool {
    finished.status == 0 && finished.err.lines().all(|line| line.contains(" is sound: "))
}

/// Making keys and certificates would need openssl, which `make test` does without.
/// So an example that names such a file is checked only until weir tries to open it.
fn lacks_only_key_files(config: &str, finished: &Finished) -> bool {
    const ENDINGS: [&str; 5] = [".crt", ".jks", ".key", ".p12", ".pem"];
    let [complaint] = finished.err.lines().collect::<Vec<_>>()[..] else {
        return false;
    };
    for file in words(config).filter(|word| ENDINGS.iter().any(|ending| word.ends_with(ending))) {
        if complaint.contains(file) {
            return true;
        }
    }
    false
}
