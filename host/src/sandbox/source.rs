//! Which component runs a manifest's guest, and what that is started with.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::json;

use super::host_state::GuestKind;
use crate::document::{Content, Location, Node};
use crate::manifest::{Code, GuestSpec, Kind, PipelineProgram, Tombstones};
use crate::message::object::digest;

const JQ: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/weir_jq_part.wasm"));
const PIPELINE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/weir_pipeline_part.wasm"));
const CONVERTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/weir_converter.wasm"));
/// Many parts use these guests, so each is hashed only once.
static JQ_DIGEST: LazyLock<String> = LazyLock::new(|| digest(JQ));
static PIPELINE_DIGEST: LazyLock<String> = LazyLock::new(|| digest(PIPELINE));

/// The component that a manifest asks for, which is a file of the application's or one that is built into weir.
pub struct ComponentSource<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub digest: String,
    pub settings: Settings,
    pub kind: GuestKind,
}

/// What a guest's `start` gets.
pub enum Settings {
    Json(String),
    Pipeline {
        tree: Node,
        /// The part's own `settings`.
        of_part: serde_json::Value,
        /// Only the first guest instance gives the warnings, so that the log has each once.
        warns: AtomicBool,
    },
}

/// Why the guest of pipelines does not start.
#[derive(Deserialize)]
struct Refusal {
    /// The names and indexes that lead from the program's root to the mistake.
    path: Vec<String>,
    problem: String,
}

impl<'a> ComponentSource<'a> {
    pub fn of(spec: &'a GuestSpec, part_kind: &Kind) -> Self {
        let own_settings = || Settings::Json(spec.settings.to_string());
        match &spec.code {
            Code::Component { file, bytes } => {
                Self { name: file, bytes, digest: digest(bytes), settings: own_settings(), kind: GuestKind::Other }
            }
            Code::Jq(filter) => {
                let settings = json!({
                    "filter": filter,
                    "settings": spec.settings,
                    "isWindow": matches!(part_kind, Kind::Window(_)),
                    "deliversTombstones": matches!(part_kind, Kind::Stream(it) if it.tombstones == Tombstones::Deliver),
                });
                let settings = Settings::Json(settings.to_string());
                Self { name: "jq", bytes: JQ, digest: JQ_DIGEST.clone(), settings, kind: GuestKind::StockJq }
            }
            Code::Pipeline(PipelineProgram { tree, .. }) => {
                // A guest that finds a stage's key has that stage, as the section's own guest does.
                let repeats_a_stage =
                    child(tree, "role").is_some_and(|role| role.text().is_ok_and(|it| it == "state-key"));
                Self {
                    name: "the pipeline",
                    bytes: PIPELINE,
                    digest: PIPELINE_DIGEST.clone(),
                    settings: Settings::Pipeline {
                        tree: tree.clone(),
                        of_part: spec.settings.clone(),
                        warns: (!repeats_a_stage).into(),
                    },
                    kind: GuestKind::StockPipeline,
                }
            }
            Code::StockConverter => Self {
                name: "the converter",
                bytes: CONVERTER,
                digest: digest(CONVERTER),
                settings: own_settings(),
                kind: GuestKind::Other,
            },
        }
    }
}

impl Settings {
    /// The JSON text for the next guest instance.
    pub fn for_next_instance(&self) -> String {
        match self {
            Self::Json(text) => text.clone(),
            Self::Pipeline { tree, of_part, warns } => {
                json!({"warns": warns.swap(false, Relaxed), "settings": of_part, "program": tree.to_json()}).to_string()
            }
        }
    }

    /// The place and the problem in what `start` has returned, if that is the guest of pipelines.
    pub fn locate(&self, refusal: &str) -> Option<(&Location, String)> {
        let Self::Pipeline { tree, .. } = self else { return None };
        let Refusal { path, problem } = serde_json::from_str(refusal).ok()?;
        let node = path.iter().fold(tree, |node, step| child(node, step).unwrap_or(node));
        Some((&node.at, problem))
    }
}

fn child<'n>(node: &'n Node, step: &str) -> Option<&'n Node> {
    match &node.content {
        Content::List(items) => items.get(step.parse::<usize>().ok()?),
        Content::Map(entries) => entries.iter().find(|(name, _)| name == step).map(|(_, value)| value),
        _ => None,
    }
}
