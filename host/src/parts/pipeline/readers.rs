//! Which parts read each topic and each part's stream.

use crate::manifest::Kind;
use crate::parts::compiled::CompiledApplication;
use crate::parts::side::Side;
use crate::parts::topology::Input;

/// Where messages go into a part.
#[derive(Clone, Copy)]
pub struct Reader {
    pub part: usize,
    pub side: Side,
}

/// The topology's inputs, looked up from the other end.
pub struct Readers {
    of_topic: Vec<Vec<Reader>>,
    of_part: Vec<Vec<Reader>>,
}

impl Readers {
    pub fn new(compiled: &CompiledApplication) -> Self {
        let topology = &compiled.topology;
        let mut of_topic = vec![Vec::new(); topology.topics.len()];
        let mut of_part = vec![Vec::new(); topology.parts.len()];
        for (part, node) in topology.parts.iter().enumerate() {
            let is_join = matches!(compiled.manifest.parts[part].kind, Kind::Join(_));
            for (index, input) in node.inputs.iter().enumerate() {
                let side = if is_join { Side::BOTH[index] } else { Side::Left };
                let reader = Reader { part, side };
                match *input {
                    Input::Topic(topic) => of_topic[topic.0].push(reader),
                    Input::Part(upstream) => of_part[upstream].push(reader),
                }
            }
        }
        Self { of_topic, of_part }
    }

    pub fn of(&self, input: Input) -> &[Reader] {
        match input {
            Input::Topic(topic) => &self.of_topic[topic.0],
            Input::Part(part) => &self.of_part[part],
        }
    }
}
