//! A model of a collector of spans.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::telemetry::otlp::{Delivery, Span, SpanSink};

/// Keeps each distinct span that it is given.
#[derive(Default)]
pub struct Collector {
    /// The encoded spans.
    pub spans: Mutex<BTreeSet<Bytes>>,
    /// Whether the next export is neither kept nor answered.
    pub drops_next: AtomicBool,
}

impl SpanSink for Collector {
    fn submit(self: Arc<Self>, spans: Vec<Span>) -> Delivery {
        let (answer, answered) = mpsc::channel();
        let is_dropped = self.drops_next.swap(false, SeqCst);
        if !is_dropped {
            self.spans.lock().extend(spans.into_iter().map(|span| span.encoded));
            answer.send(()).unwrap();
        }
        Delivery::until(answered)
    }
}
