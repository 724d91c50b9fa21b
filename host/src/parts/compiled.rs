//! One revision of an application, compiled and ready to be given to workers.

use std::sync::Arc;

use super::context::PartContext;
use super::table_plan::TablePlan;
use super::throttles::Throttles;
use super::time::TimePlan;
use super::topic::{Role, Topic};
use super::topology::Topology;
use crate::config::{Config, TraceSource, is_topic_name};
use crate::document::Result;
use crate::formats::Formats;
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::{Kind, Manifest, Part};
use crate::message::Codec;
use crate::sandbox::{Program, Sandbox};
use crate::tables::TableSource;
use crate::telemetry::declared::DeclaredMetric;
use crate::telemetry::{Logger, Metrics, PartTelemetry, Propagator, Series, Telemetry, instruments};

/// A manifest with its guests compiled. Each worker starts a `Pipeline` of its own from it.
pub struct CompiledApplication {
    pub manifest: Manifest,
    pub topology: Arc<Topology>,
    pub formats: Arc<Formats>,
    /// The layout that the manifest declares.
    pub layout: Layout,
    /// The declared metrics of all its parts.
    pub metrics: Arc<[Arc<DeclaredMetric>]>,
    pub time: TimePlan,
    pub tables: TablePlan,
    pub throttles: Throttles,
    /// In the manifest's order.
    pub(super) parts: Vec<CompiledPart>,
    /// One for each topic of the topology.
    pub(super) topic_counters: Vec<TopicCounters>,
    /// It decodes the records of topics that have no format, and encodes its event traces.
    pub(super) codec: Codec,
    pub(super) propagator: Arc<Propagator>,
    pub(super) registry: Arc<Metrics>,
    pub(super) dropped_traces: Series,
    pub(super) malformed_traceparents: Series,
    pub(super) batch_duration: Series,
    /// The bytes of its event traces.
    pub(super) traces_size: Series,
    /// For the lines that are about no one part.
    pub(super) logger: Logger,
}

/// One part, with the programs from which its guests are started.
pub(super) struct CompiledPart {
    pub context: PartContext,
    pub programs: Vec<Arc<Program>>,
}

/// Counts the records that are read from a topic and written to it. Only named topics are reported.
#[derive(Default)]
pub(super) struct TopicCounters {
    pub read: Series,
    pub written: Series,
}

impl CompiledApplication {
    /// Says which part has lately had a call trap for `totalMemory`, if any has.
    pub fn describe_memory_shortage(&self) -> Option<String> {
        const LATELY: std::time::Duration = std::time::Duration::from_secs(600);
        self.manifest.parts.iter().zip(&self.parts).find_map(|(part, compiled)| {
            let reason = compiled.programs.iter().find_map(|program| program.memory_shortage_within(LATELY))?;
            Some(format!("a call of `{}` has trapped: {reason}", part.name))
        })
    }

    /// As [`load`](Self::load), for a check or a test, which asks no schema registry.
    pub fn load_offline(
        manifest: Manifest,
        config: &Config,
        sandbox: &Sandbox,
        telemetry: &Telemetry,
    ) -> Result<Arc<Self>> {
        let formats = Formats::offline(&manifest)?;
        Self::load(manifest, formats, config, sandbox, telemetry)
    }

    /// Compiles what is not cached, which can take seconds.
    pub fn load(
        manifest: Manifest,
        formats: Arc<Formats>,
        config: &Config,
        sandbox: &Sandbox,
        telemetry: &Telemetry,
    ) -> Result<Arc<Self>> {
        let topology = Arc::new(Topology::new(&manifest, config));
        if let Some(topic) = topology.topics.iter().find(|topic| !is_topic_name(&topic.name)) {
            let problem = format_args!("the name {} is too long for a topic; shorten a name in it", topic.name);
            return Err(manifest.at.invalid(problem));
        }

        let propagator = Arc::new(Propagator::new(config, &manifest, &telemetry.samplers));
        let topic_formats: Arc<[_]> = topology.topics.iter().map(|topic| formats.of(&topic.name).cloned()).collect();
        let mut parts = Vec::new();
        let mut tables = Vec::new();
        let mut metrics = Vec::new();
        for (index, part) in manifest.parts.iter().enumerate() {
            // A part's sections follow each other, and share its telemetry.
            let previous = parts.last().map(|previous: &CompiledPart| previous.context.telemetry.clone());
            let part_telemetry = previous.filter(|it| it.part == part.written_name()).unwrap_or_else(|| {
                let written = manifest.written_part_of(part);
                let new = PartTelemetry::new(telemetry, config, &manifest, written, propagator.clone());
                metrics.extend(new.meter.metrics.iter().cloned());
                Arc::new(new)
            });
            let programs = load_programs(&manifest, part, sandbox, &part_telemetry)?;
            if let Kind::Table(spec) = &part.kind {
                tables.push(Arc::new(TableSource::new(&manifest, part, spec, &formats, part_telemetry.clone())));
            }
            let context =
                PartContext::new(&manifest, index, topology.clone(), topic_formats.clone(), part_telemetry, config);
            parts.push(CompiledPart { context, programs });
        }

        let counters_of = |topic| TopicCounters::new(&manifest.name, topic, telemetry);
        let malformed_traceparents = if manifest.tracing.sources.contains(&TraceSource::W3c) {
            telemetry.metrics.of_application(&instruments::MALFORMED_TRACEPARENTS, &manifest.name)
        } else {
            Series::default()
        };
        let has_timers = |part: usize| parts[part].programs.iter().any(|program| program.has_timers());
        Ok(Arc::new(Self {
            time: TimePlan::new(&manifest, topology.clone(), has_timers),
            tables: TablePlan::new(&manifest, &topology, tables),
            metrics: metrics.into(),
            throttles: Throttles::new(&manifest, &topology),
            propagator,
            registry: telemetry.metrics.clone(),
            malformed_traceparents,
            topic_counters: topology.topics.iter().map(counters_of).collect(),
            codec: Codec::new(config.serialisation, manifest.limits.message()),
            dropped_traces: telemetry.metrics.dropped("traces", "refused"),
            batch_duration: telemetry.metrics.of_application(&instruments::BATCH_DURATION, &manifest.name),
            traces_size: telemetry.metrics.telemetry_size(&manifest.name, "traces"),
            logger: telemetry.logs.application_logger(&manifest, None),
            layout: Layout::of(&manifest),
            manifest,
            topology,
            formats,
            parts,
        }))
    }

    /// How to get from this revision, which runs or waits to, to another. `stored` is the layout in force, if known.
    pub fn plan_change_to(&self, new: &Self, stored: Option<&Layout>) -> Change {
        let has_same_topics = self.topology.is_swappable_with(&new.topology);
        if has_same_topics && self.layout == new.layout {
            return Change::Swap;
        }

        let restart = || Change::Restart { drain: Vec::new(), layout: new.layout.clone() };
        let Some(stored) = stored else { return restart() };
        let change = plan_change(stored, &new.layout);
        if change != Change::Swap {
            return change;
        }

        // The new revision fits what is stored. It can take over running workers only if this one fits that too.
        if has_same_topics && plan_change(stored, &self.layout) == Change::Swap { Change::Swap } else { restart() }
    }
}

impl TopicCounters {
    fn new(application: &str, topic: &Topic, telemetry: &Telemetry) -> Self {
        let mut counters = Self::default();
        if topic.role != Role::Named {
            return counters;
        }
        let labels = [("application", application), ("topic", &topic.name)];
        if topic.is_read {
            counters.read = telemetry.metrics.series(&instruments::READ, &labels);
        }
        if topic.is_written {
            counters.written = telemetry.metrics.series(&instruments::WRITTEN, &labels);
        }
        counters
    }
}

fn load_programs(
    manifest: &Manifest,
    part: &Part,
    sandbox: &Sandbox,
    telemetry: &Arc<PartTelemetry>,
) -> Result<Vec<Arc<Program>>> {
    let precedes_aggregate = part.section().is_some() && manifest.written_part_of(part).section().is_none();
    let mut programs = Vec::new();
    for guest in part.kind.guests() {
        let program = Program::load(sandbox, part, guest, telemetry.clone(), manifest.limits)
            .map_err(|error| manifest.secrets.mask_error(error))?;
        // What an aggregate's traces name is its reducer, and not the guest of a section before it.
        if let Some(tracer) = telemetry.tracer.as_ref().filter(|_| !precedes_aggregate) {
            tracer.set_component(&program.digest);
        }
        programs.push(Arc::new(program));
    }
    Ok(programs)
}
