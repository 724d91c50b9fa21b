//! What `route` and `setkey` have said about the outputs of a branch.

use crate::libjq::Value;

/// The route and the key of an output, where the filter gave them. Either may be `null`.
#[derive(Clone, Default)]
pub struct Mark {
    pub route: Option<Value>,
    pub key: Option<Value>,
}

/// A stack whose height jq keeps, so that a mark ends with its branch. Each mark includes those below it.
#[derive(Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    pub fn at(&self, height: usize) -> Mark {
        self.0[..height].last().cloned().unwrap_or_default()
    }

    pub fn push(&mut self, height: &mut usize, change: impl FnOnce(&mut Mark)) {
        let mut mark = self.at(*height);
        change(&mut mark);
        self.0.truncate(*height);
        self.0.push(mark);
        *height += 1;
    }
}
