//! Cuts a stream's pipeline into sections.

use super::drafts::{Draft, Drafts};
use super::program::route_map;
use super::stages::{Stage, StateBasis, max_per_second, numbered};
use crate::document::{Fields, Location, Node, Result};
use crate::manifest::model::{KeySource, Stream, Tombstones};
use crate::manifest::part_reader::PartReader;
use crate::manifest::section::{Section, SectionInput, SectionKind};

impl PartReader<'_> {
    /// Gives the first section, and the others. `written` is the stream as its other fields describe it.
    pub fn stream_sections(&self, pipeline: &Node, written: Stream, part: &Fields) -> Result<(Stream, Drafts)> {
        let stages = self.stages(pipeline)?;
        // What follows `$per` is cut off too. One batch that failed there would else stay, and fail every next message.
        let mut pieces = stages.chunk_by(|stage, next| next.state_name.is_none() && stage.name != "$per").peekable();
        let first_piece = pieces.next_if(|piece| piece[0].state_name.is_none()).unwrap_or_default();

        let section = Section::new(SectionKind::Stateless, SectionInput::OfPart);
        let section = Section { max_per_second: max_per_second(&stages)?, ..section };
        let first = self.section(first_piece, section, &pipeline.at, &written, part)?;
        let mut first = Stream { key_by: written.key_by.clone(), ..first };

        let mut after = Vec::new();
        let mut batch_count = 0;
        for piece in pieces {
            let Stage { name, body, state_name, state_version } = &piece[0];
            let (kind, name) = match state_name {
                Some(state_name) => (SectionKind::Stage(name), state_name.clone()),
                None => {
                    batch_count += 1;
                    (SectionKind::Stateless, numbered("batch", batch_count))
                }
            };
            let mut stream =
                self.section(piece, Section::new(kind, SectionInput::FromSection), &body.at, &written, part)?;
            if let Some(section) = stream.section.as_mut().filter(|_| piece[0].has_timers()) {
                section.shape = self.likeness(&piece[0], &stages);
            }
            after.push(Draft { name, at: body.at.clone(), stream, state_version: state_version.clone() });
        }

        let last = after.last_mut().map_or(&mut first, |draft| &mut draft.stream);
        last.section.iter_mut().for_each(|section| section.is_last = true);
        Ok((first, Drafts { before: Vec::new(), after }))
    }

    fn section(
        &self,
        stages: &[Stage],
        section: Section,
        at: &Location,
        written: &Stream,
        part: &Fields,
    ) -> Result<Stream> {
        let routes = self.routes_for(stages, &written.routes)?;
        let has_timers = stages.iter().any(Stage::has_timers);
        let guest = |role, stages| {
            let fields =
                vec![("routes", route_map(&routes, at)), ("stages", self.stage_list(stages, at, |_, _| String::new()))];
            self.pipeline_guest(role, fields, has_timers, at, part)
        };

        let StateBasis { key, shape } = stages.first().map(|stage| self.state_basis(stage)).unwrap_or_default();
        Ok(Stream {
            logic: (!stages.is_empty()).then(|| guest("stream", stages)),
            stateful: section.kind != SectionKind::Stateless,
            key_by: key
                .map(|description| KeySource::Computed { description, guest: guest("state-key", &stages[..1]).into() }),
            tombstones: if written.tombstones == Tombstones::Drop { Tombstones::Drop } else { Tombstones::Pass },
            privileged: false,
            section: Some(Section { shape, ..section }),
            routes,
        })
    }
}
