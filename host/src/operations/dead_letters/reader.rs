//! Goes through the dead letters that are open, and changes nothing.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;

use super::disposition::RoutedLetter;
use super::filter::Filter;
use super::letter::Letter;
use super::names::{REPLAY_TOPIC_SUFFIX, ReplayNames};
use super::report::Report;
use super::routing::{Router, whole_record};
use super::start::{self, PartitionStart};
use crate::document::nearest_names;
use crate::kafka::Inspect;
use crate::manifest::split_name;
use crate::operations::scanning::scan;
use crate::operations::stored::StoredApplication;
use crate::parts::dead_letter::DeadLetter;

/// An application's open dead letters, as they were at one moment.
pub struct OpenLetters<'a> {
    pub(super) application: &'a StoredApplication,
    pub(super) names: ReplayNames,
    /// One for each partition, in order.
    pub(super) starts: Vec<PartitionStart>,
    pub(super) bar: &'a ProgressBar,
}

impl<'a> OpenLetters<'a> {
    pub fn find(application: &'a StoredApplication, report: &mut Report, bar: &'a ProgressBar) -> Result<Self> {
        let only_reads = true;
        Self::find_as(application, report, bar, only_reads)
    }

    pub(super) fn find_as(
        application: &'a StoredApplication,
        report: &mut Report,
        bar: &'a ProgressBar,
        only_reads: bool,
    ) -> Result<Self> {
        let names = ReplayNames::new(&application.prefix);
        let mut inspector = application.inspector();
        let topic = &names.dead_letter_topic;
        let description =
            inspector.describe(&[topic])?.remove(topic).with_context(|| format!("there is no topic {topic}"))?;
        let starts = start::find(&names, description, &application.layout, &mut inspector, report, only_reads)?;
        Ok(Self { application, names, starts, bar })
    }

    pub fn topic(&self) -> &str {
        &self.names.dead_letter_topic
    }

    /// Leaves out all but about the last `offsets`, for a reader in a hurry. Says whether there were more.
    pub fn keep_latest(&mut self, offsets: i64) -> bool {
        let share = offsets / self.starts.len().max(1) as i64;
        let mut has_more = false;
        for PartitionStart { offset_range, progress, .. } in &mut self.starts {
            has_more |= progress.first_due() < offset_range.end - share;
            progress.forget_before(offset_range.end - share);
        }
        has_more
    }

    /// The filter for a part's letters. It fails with the nearest names for a part that neither exists nor has any.
    pub fn filter_for(&self, part: &str) -> Result<Filter> {
        let layout = &self.application.layout;
        let mut filter = Filter { parts: [part.to_owned()].into(), ..Filter::default() };
        if layout.parts.contains_key(part) {
            let with_sections = layout.parts.iter().filter(|(name, _)| *name == part || split_name(name).0 == part);
            filter.parts.extend(with_sections.flat_map(|(name, part)| part.former_names.iter().chain([name])).cloned());
            return Ok(filter);
        }

        let mut has_letters = false;
        self.visit(&filter, |_| {
            has_letters = true;
            Ok(ControlFlow::Break(()))
        })?;
        if !has_letters && layout.current_name(part).is_none() {
            let advice = nearest_names(part, layout.written_parts().map(|(name, _)| name));
            bail!("{} has no part `{part}`{advice}", self.application.name);
        }
        Ok(filter)
    }

    /// Visits those that the filter picks. They are in order within each partition.
    pub fn visit(&self, filter: &Filter, mut visit: impl FnMut(Letter) -> Result<ControlFlow<()>>) -> Result<()> {
        let ranges =
            Vec::from_iter(self.starts.iter().map(|it| (it.partition, it.progress.first_due()..it.offset_range.end)));
        scan(&self.application.kafka, self.topic(), &ranges, self.bar, |partition, incoming| {
            let progress = &self.starts[partition as usize].progress;
            match Letter::read(partition, incoming) {
                Some(letter) if progress.is_open(letter.facts()) && filter.picks(letter.facts()) => visit(letter),
                _ => Ok(ControlFlow::Continue(())),
            }
        })
    }

    /// Gives a letter that is in pieces its input, if those are still there.
    pub fn complete(&self, letter: &mut Letter) -> Result<()> {
        let start = &self.starts[letter.partition as usize];
        if let Some(whole) = whole_record(&self.application.kafka, &self.names, letter, start)? {
            letter.content = DeadLetter::read(&whole);
        }
        Ok(())
    }

    /// Reports what a replay would do, as far as that can be told without Kafka's answers to its writes.
    pub fn rehearse(&self, filter: &Filter, report: &mut Report) -> Result<()> {
        let StoredApplication { kafka, layout, .. } = self.application;
        let topics = kafka.part_topics(&self.application.own_name(""), REPLAY_TOPIC_SUFFIX)?;
        let router = Router::new(kafka, &self.names, layout, &Vec::from_iter(topics.iter().map(String::as_str)));
        self.visit(filter, |letter| {
            let disposition = router.route(&letter, &self.starts[letter.partition as usize])?;
            report.add(
                letter.partition,
                &RoutedLetter { offset: letter.offset, part: letter.part().into(), disposition },
            );
            Ok(ControlFlow::Continue(()))
        })
    }
}
