//! The subparts that one guest instance has counted.

use foldhash::HashMap;

use super::metrics::Series;
use super::part::{MAX_GUEST_SUBPARTS, PartTelemetry, TooManySubparts};
use crate::limit::Limit;

/// A guest instance's cache of its subparts' series, so that counting one again takes no lock.
/// Each subpart has an index, which stays valid for the life of the cache.
#[derive(Default)]
pub struct GuestSubparts {
    indices: HashMap<Box<str>, usize>,
    series: Vec<Series>,
    /// The index of `other`, once the part has all the subparts that it may have.
    overflow_index: Option<usize>,
}

impl GuestSubparts {
    /// The index of a subpart that was counted before.
    #[inline]
    pub fn find(&self, subpart: &str) -> Option<usize> {
        self.indices.get(subpart).copied()
    }

    /// Gives an index for a subpart that [`find`](Self::find) does not know, or says why the name is not allowed.
    pub fn register(&mut self, part: &PartTelemetry, subpart: &str) -> Result<usize, &'static str> {
        part.check_counted_subpart(subpart)?;
        if let Some(index) = self.overflow_index {
            return Ok(index);
        }
        match part.guest_subpart(subpart) {
            Ok(series) => Ok(self.insert(subpart, series)),
            Err(too_many) => Ok(self.start_overflow(part, too_many)),
        }
    }

    pub fn series(&self, index: usize) -> &Series {
        &self.series[index]
    }

    /// Sends all further subparts to `other`, and gives the index of that.
    fn start_overflow(&mut self, part: &PartTelemetry, too_many: TooManySubparts) -> usize {
        // The part is not asked again, so the cache must know the subparts that other guest instances have made.
        for (name, series) in too_many.existing {
            self.insert(&name, series);
        }

        let times_exceeded = part.logger.limit_exceeded(Limit::Subparts);
        if times_exceeded == 1 {
            part.logger.warning(format_args!(
                "it counts more than {MAX_GUEST_SUBPARTS} subparts; further ones add up under `other`"
            ));
        }

        // `other` gets no name here, since a guest may not count it by name.
        let index = self.push(part.subpart_series("other"));
        self.overflow_index = Some(index);
        index
    }

    fn insert(&mut self, name: &str, series: Series) -> usize {
        let index = self.push(series);
        self.indices.insert(name.into(), index);
        index
    }

    fn push(&mut self, series: Series) -> usize {
        self.series.push(series);
        self.series.len() - 1
    }
}
