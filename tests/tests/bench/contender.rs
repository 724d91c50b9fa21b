//! Runs one program on one workload, round after round, and checks what it wrote and counted.

use rdkafka::Message;
use weir_tests::collector::Collector;
use weir_tests::*;

use crate::network::Network;
use crate::rounds::warm_up;
use crate::running::{Cost, Running};
use crate::trial::{Program, Telemetry, Trial};
use crate::workloads::Workload;

/// One output in this many has its value checked.
const OUTPUTS_PER_CHECK: usize = 500;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A further check, after so many rounds. The program has stopped, and the topics have the last round's records.
type Check = fn(&Rig, &Collector, usize);

/// One row of a benchmark's table.
pub struct Contender {
    pub name: String,
    program: Program,
    telemetry: Telemetry,
    pub workload: Workload,
    /// Gives the rig what the program needs before it starts.
    prepare: Box<dyn Fn(&Rig)>,
    check: Check,
}

/// A contender whose program runs.
pub struct Started {
    pub contender: Contender,
    pub running: Running,
    /// How many it has had, with those of the warm-up.
    pub rounds: usize,
}

impl Contender {
    pub fn new(name: &str, program: Program, telemetry: Telemetry, workload: Workload) -> Self {
        Self { name: name.into(), program, telemetry, workload, prepare: Box::new(|_| {}), check: |_, _, _| {} }
    }

    pub fn prepared_by(self, prepare: impl Fn(&Rig) + 'static) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    pub fn checked_by(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// Starts the program, and gives it backlogs until it is warm.
    pub fn warm_up(self, network: &Network) -> Started {
        let topics = [self.workload.input_topics, self.workload.output_topics].concat();
        let running = Running::start(Trial::prepare(network, self.program, self.telemetry, &topics, &self.prepare));

        let mut started = Started { contender: self, running, rounds: 0 };
        warm_up(|| started.run_unchecked_round().cpu.jit_percentage());
        started
    }

    /// Counts the records of every output topic, and checks some values of the first.
    fn check_outputs(&self, rig: &Rig) {
        let first_topic = self.workload.output_topics[0];
        let mut is_compressed = false;
        for &topic in self.workload.output_topics {
            let count_and_check = || {
                let mut count = 0;
                rig.kafka.visit(&rig.name(topic), |record| {
                    let value = record.payload().unwrap();
                    if value.starts_with(&GZIP_MAGIC) {
                        is_compressed = true;
                    } else if topic == first_topic && count % OUTPUTS_PER_CHECK == 0 {
                        self.check_value(value);
                    }
                    count += 1;
                });
                count
            };
            let count = until(count_and_check, |&count| count >= self.workload.outputs_per_topic);
            assert_eq!(count, self.workload.outputs_per_topic, "{}: the records in {topic}", self.name);
        }

        // Values in CBOR and gzip are read with weir's own command.
        if is_compressed {
            let decoded = rig.weir(&["consume", &rig.name(first_topic), "--count", "1000"]).succeeded().out;
            assert_eq!(decoded.lines().count(), 1000);
            for line in decoded.lines() {
                self.check_value(line.as_bytes());
            }
        }
    }

    fn check_value(&self, value: &[u8]) {
        let value = (self.workload.parse)(value);
        assert!((self.workload.is_correct)(&value), "{}: {value} is wrong", self.name);
    }
}

impl Started {
    /// Gives the program its next backlog, and checks the outputs.
    pub fn run_round(&mut self) -> Cost {
        let cost = self.run_unchecked_round();
        self.contender.check_outputs(self.running.rig());
        cost
    }

    /// For a warm-up, which reading all outputs would make twice as long.
    pub fn run_unchecked_round(&mut self) -> Cost {
        let Self { contender, running, rounds } = self;
        let workload = &contender.workload;
        for topic in workload.output_topics.iter().chain(&["traces"]) {
            running.delete_records(topic);
        }

        let per_topic = workload.input_count / workload.input_topics.len();
        let numbers = *rounds * per_topic..(*rounds + 1) * per_topic;
        let records = |topic_index| numbers.clone().map(move |number| (workload.record)(topic_index, number));
        let backlog = workload.input_topics.iter().enumerate().map(|(index, &topic)| (topic, records(index)));
        let outputs = || running.written(workload.output_topics[0]);
        let outputs_when_done = outputs() + workload.outputs_per_topic;
        let cost = running.measure(backlog, || outputs() >= outputs_when_done);

        *rounds += 1;
        cost
    }

    /// Stops the program, and checks its telemetry.
    pub fn finish(self) {
        let Self { contender, running, rounds } = self;
        let event_traces = running.written("traces");
        // A program exports its last counts when it stops.
        running.host.terminate();
        let Trial { rig, collector, .. } = &running.trial;

        if let Telemetry::On { traced_percentage } = contender.telemetry {
            let messages = rounds * contender.workload.counted_messages;
            assert_eq!(counted_messages(collector), messages, "{}", contender.name);
            // Their number must be within a tenth of the sampled share.
            let expected = messages * usize::from(traced_percentage) / 100;
            assert!(
                event_traces.abs_diff(expected) <= expected / 10,
                "{} has {event_traces} event traces",
                contender.name
            );
        }
        (contender.check)(rig, collector, rounds);
    }
}

/// The sum of the counts of the part `p`.
fn counted_messages(collector: &Collector) -> usize {
    let counts = collector.metric("json_streams.messages", "part");
    // The aggregate's test guest counts `reduced` by itself.
    let is_counted = |subpart: &str| subpart.starts_with("p.") && subpart != "p.reduced";
    let of_part = counts.as_object().unwrap().iter().filter(|(subpart, _)| is_counted(subpart));
    of_part.map(|(_, count)| count.as_u64().unwrap() as usize).sum()
}
