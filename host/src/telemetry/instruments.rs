//! Every metric that weir itself has. Each name is a public promise.

use std::borrow::Cow;

use super::metrics::{Instrument, InstrumentKind};

/// Declares a static for each `CONSTANT = Kind "name" "unit" "description";`.
macro_rules! instruments {
    ($($constant:ident = $kind:ident $name:literal $unit:literal $description:literal;)*) => {
        $(pub static $constant: Instrument = Instrument::new(InstrumentKind::$kind, $name, $unit, $description);)*
    };
}

instruments! {
    MESSAGES = Counter "json_streams.messages" "" "Messages that entered or left a part";
    STARTS = Counter "json_streams.starts" "" "Application starts";
    STOPS = Counter "json_streams.stops" "" "Application stops";
    APPLICATION_INSTANCES = Gauge "json_streams.application_instances" "1" "Instances that run the application";
    DESIRED_INSTANCES = Gauge "json_streams.desired_instances" "1" "Instances that the lag calls for";

    READ = Counter "weir.records.read" "{record}" "Records read from a topic that the manifest names";
    WRITTEN = Counter "weir.records.written" "{record}" "Records written to a topic that the manifest names";
    DEAD_LETTERED = Counter "weir.records.dead_lettered" "{record}" "Records sent to the dead letters";
    SKIPPED = Counter "weir.records.skipped" "{record}" "Records that failed and were skipped";
    LOST = Counter "weir.records.lost" "{record}" "Offsets that Kafka deleted before the application read them";
    FILTERED = Counter "weir.records.filtered" "{record}" "Records for which a part had nothing to do";
    DUPLICATES = Counter "weir.records.duplicate" "{record}" "Commands that had been applied already";
    TOMBSTONES = Counter "weir.records.tombstone" "{record}" "Tombstones that ended in a part";

    TRAPS = Counter "weir.guest.traps" "{trap}" "Guest calls that ended in a trap or at a limit";
    REFUSED_CALLS = Counter "weir.guest.refused_calls" "{call}" "Calls of count and trace that changed nothing";
    REFUSED_MEASUREMENTS = Counter "weir.measurements.refused" "{value}" "What declared metrics left out, by reason";
    MALFORMED_TRACEPARENTS = Counter "weir.traceparent.malformed" "{header}" "Traceparent headers that were ignored";
    CPU_TIME = Counter "weir.guest.cpu.time" "s" "CPU time in guest calls";
    MEMORY = Gauge "weir.guest.memory.usage" "By" "Memories and tables of the guest instances";
    LIMITS_PASSED = Counter "weir.limits.passed" "{event}" "Times that a limit was passed";

    HEALTHY = Gauge "weir.application.healthy" "{application}" "1 while the application is healthy here, else 0";
    PAUSED = Gauge "weir.application.paused" "{application}" "1 while the application is paused here, else 0";
    LAG = Gauge "weir.application.lag" "{record}" "Records that the application has yet to commit, from the leader";
    TIME_LAG = Gauge "weir.time.lag" "s" "How far the part's time is behind the clock, in its slowest task here";
    BATCH_DURATION = Histogram "weir.batch.duration" "s" "Time that a batch takes through the parts";
    ABORTS = Counter "weir.commits.aborted" "{commit}" "Times that uncommitted work was dropped and read again";
    HOUSEKEEPING_FAILURES = Counter "weir.housekeeping.failures" "{failure}" "Times that a task of housekeeping failed";

    SWAPS = Counter "weir.swaps" "{swap}" "Revisions that took over from another";
    REFUSED_SWAPS = Counter "weir.swaps.refused" "{swap}" "Versions that did not load";
    ROLLBACKS = Counter "weir.rollbacks" "{rollback}" "Versions that failed their probation";
    SWAP_DURATION = Histogram "weir.swap.duration" "s" "Time that a worker spends on a handover";

    STATE_SIZE = Gauge "weir.state.size" "By" "Keys and values in the part's state, when it was last swept";
    RESTORE_REMAINING = Gauge "weir.state.restore.remaining" "{record}" "Changelog offsets yet to be read";
    APPLICATION_CPU_TIME = Counter "weir.cpu.time" "s" "CPU time of all the application's threads";
    PART_TIME = Counter "weir.part.time" "s" "CPU time in the part, its guests included";
    KAFKA_IO = Counter "weir.kafka.io" "By" "Keys, values and headers of the records read and written, by direction";
    TELEMETRY_SIZE = Counter "weir.telemetry.size" "By" "Telemetry that the application has made, by signal";
    IGNORED_CONTROL = Counter "weir.control.ignored" "{record}" "Records of a team's topic that had no room";
    DROPPED = Counter "weir.telemetry.dropped" "{item}" "Telemetry that was dropped, by signal and reason";
}

/// The bounds up to 10 s are those that OpenTelemetry gives messaging. The others are for a backlog.
const AGE_BOUNDS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0,
    21600.0, 86400.0,
];

/// It sums milliseconds, since a backlog's ages would overflow a sum of nanoseconds.
pub static MESSAGE_AGE: Instrument = Instrument {
    kind: InstrumentKind::Histogram,
    name: Cow::Borrowed("weir.message.age"),
    unit: Cow::Borrowed("s"),
    description: Cow::Borrowed("Time from a source record's timestamp to the commit of its output"),
    bounds: Cow::Borrowed(AGE_BOUNDS),
    steps_per_unit: 1000,
};
