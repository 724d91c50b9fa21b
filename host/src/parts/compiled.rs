//! One version of an application, compiled and ready to be given to workers.

use std::sync::Arc;

use super::seat::PartContext;
use super::{Pipeline, Role, Topic, Topology};
use crate::config::Config;
use crate::document::Result;
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::{GuestSpec, Kind, Manifest};
use crate::message::Format;
use crate::sandbox::{Program, Sandbox, World};
use crate::telemetry::{PartTelemetry, Series, Telemetry, instruments};

pub struct CompiledApplication {
    pub manifest: Manifest,
    pub topology: Arc<Topology>,
    /// As the manifest declares it.
    pub layout: Layout,
    /// In the manifest's order, each with its programs.
    pub(super) seats: Vec<(PartContext, Vec<Arc<Program>>)>,
    /// For each topic, the records read and those written.
    pub(super) traffic: Vec<[Series; 2]>,
    pub(super) trace_format: Format,
    pub(super) dropped_traces: Series,
    pub(super) batch_duration: Series,
}

impl CompiledApplication {
    /// Compiles what is not cached, which can take seconds.
    pub fn load(manifest: Manifest, config: &Config, sandbox: &Sandbox, telemetry: &Telemetry) -> Result<Arc<Self>> {
        let topology = Arc::new(Topology::new(&manifest, config));
        if let Some(topic) = topology.topics.iter().find(|topic| !crate::config::is_topic_name(&topic.name)) {
            return Err(manifest
                .at
                .invalid(format_args!("the name {} is too long for a topic; shorten a name in it", topic.name)));
        }
        let mut seats = Vec::new();
        for (index, part) in manifest.parts.iter().enumerate() {
            let voice = Arc::new(PartTelemetry::new(telemetry, config, &manifest, &part.name));
            let (logic, world): (Vec<&GuestSpec>, _) = match &part.kind {
                Kind::Stream(stream) if stream.privileged => (stream.logic.iter().collect(), World::Converter),
                Kind::Stream(stream) => {
                    (stream.logic.iter().collect(), if stream.stateful { World::Stateful } else { World::Stream })
                }
                Kind::Aggregate(aggregate) => {
                    let own = aggregate.commands.iter().flat_map(|(_, reducer)| reducer);
                    (aggregate.component.iter().chain(own).collect(), World::Reducer)
                }
                Kind::Merge | Kind::Join(_) => (Vec::new(), World::Stream),
            };
            let load = |logic| Program::load(sandbox, logic, world, voice.clone(), manifest.limits).map(Arc::new);
            let programs = logic
                .into_iter()
                .map(load)
                .collect::<Result<_>>()
                .map_err(|error| manifest.secrets.mask_error(error))?;
            seats.push((PartContext::new(&manifest, index, topology.clone(), voice, config), programs));
        }
        let traffic = |topic: &Topic| {
            let labels = [("application", &*manifest.name), ("topic", &topic.name)];
            let series = |(instrument, is_used): (_, bool)| {
                (is_used && topic.role == Role::NamedComponent).then(|| telemetry.metrics.series(instrument, &labels))
            };
            [(&instruments::READ, topic.is_read), (&instruments::WRITTEN, topic.is_written)]
                .map(series)
                .map(Option::unwrap_or_default)
        };
        Ok(Arc::new(Self {
            traffic: topology.topics.iter().map(traffic).collect(),
            trace_format: config.serialisation,
            dropped_traces: telemetry.metrics.dropped("traces", "refused"),
            batch_duration: telemetry.metrics.of_application(&instruments::BATCH_DURATION, &manifest.name),
            layout: Layout::of(&manifest),
            manifest,
            topology,
            seats,
        }))
    }

    /// The way from this revision, which runs or waits to, to another. `stored` is the layout in force, if known.
    pub fn plan_change_to(&self, new: &Self, stored: Option<&Layout>) -> Change {
        let has_same_topics = self.topology == new.topology;
        if has_same_topics && self.layout == new.layout {
            return Change::Swap;
        }
        let is_in_force = |stored| plan_change(stored, &self.layout) == Change::Swap;
        match stored.map(|stored| plan_change(stored, &new.layout)) {
            Some(Change::Swap) if has_same_topics && stored.is_some_and(is_in_force) => Change::Swap,
            Some(Change::Swap) | None => Change::Restart { drain: Vec::new(), layout: new.layout.clone() },
            Some(change) => change,
        }
    }

    /// Starts the guests for one worker.
    pub fn start(self: &Arc<Self>) -> Result<Pipeline> {
        Pipeline::start(self.clone())
    }
}
