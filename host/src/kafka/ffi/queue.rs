//! The queues on which librdkafka delivers its events.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as sys;

use super::client::NativeClient;
use super::event::Event;
use super::pointers::c_millis;
use super::tokens::{Holding, TokenHolders};

/// A queue, with a share in the client that it belongs to. So it cannot outlive that client.
pub struct Queue<C: NativeClient> {
    queue: NonNull<sys::rd_kafka_queue_t>,
    holding: Option<Holding>,
    client: Arc<C>,
}

// SAFETY: librdkafka's queues have their own lock, and a `NativeClient` is `Send` and `Sync`.
unsafe impl<C: NativeClient> Send for Queue<C> {}
// SAFETY: as above.
unsafe impl<C: NativeClient> Sync for Queue<C> {}

impl<C: NativeClient> Queue<C> {
    /// The queue on which a client's own events arrive: records, delivery reports, rebalances, errors and logs.
    pub fn of(client: C) -> Self {
        // SAFETY: the client is live.
        let queue = unsafe {
            // Only a consumer with a group has this one. Its main queue is then forwarded here.
            let consumer_queue = sys::rd_kafka_queue_get_consumer(client.handle());
            if consumer_queue.is_null() { sys::rd_kafka_queue_get_main(client.handle()) } else { consumer_queue }
        };
        Self {
            queue: NonNull::new(queue).expect("every client has a main queue"),
            holding: None,
            client: Arc::new(client),
        }
    }

    /// The client gets the token of `holders`, and each new one, until this queue is dropped.
    pub fn receive_tokens(&mut self, holders: &Arc<TokenHolders>) {
        self.holding = Some(holders.add(self.client.clone()));
    }

    /// A new queue of the same client, for the answer to one request.
    pub(super) fn for_answer(&self) -> Self {
        // SAFETY: the client is live.
        let queue = unsafe { sys::rd_kafka_queue_new(self.client.handle()) };
        Self {
            queue: NonNull::new(queue).expect("librdkafka aborts when memory runs out"),
            holding: None,
            client: self.client.clone(),
        }
    }

    #[inline]
    pub fn client(&self) -> &Arc<C> {
        &self.client
    }

    #[inline]
    pub fn poll(&self, wait: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is live. The event is ours, and borrows the queue, which keeps the client alive.
        unsafe { Event::from_raw(sys::rd_kafka_queue_poll(self.as_ptr(), c_millis(wait))) }
    }

    pub(super) fn as_ptr(&self) -> *mut sys::rd_kafka_queue_t {
        self.queue.as_ptr()
    }
}

impl<C: NativeClient> Drop for Queue<C> {
    fn drop(&mut self) {
        // SAFETY: this is our reference to the queue, and the client is dropped only after this function.
        unsafe { sys::rd_kafka_queue_destroy(self.as_ptr()) }
    }
}
