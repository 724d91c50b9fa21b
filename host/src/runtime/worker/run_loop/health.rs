//! Works out how a worker is, and reports that to the supervisor and the log.

use crate::kafka::Broker;
use crate::runtime::health::{Health, State};
use crate::runtime::tables::TableTrouble;
use crate::runtime::worker::state::{Worker, WorkerState};

impl<B: Broker> Worker<B> {
    /// Each report also shows that the worker is not stuck. Bad health is logged when it changes.
    pub(super) fn report_health(&self) {
        let health = self.health();
        let has_changed = self.context.handle.report_health(health.clone());
        if has_changed && !health.state.is_healthy() {
            let detail = health.detail.unwrap_or_default();
            self.context.logger.warning(format_args!("{} is {}: {detail}", self.application(), health.state));
        }
    }

    fn health(&self) -> Health {
        let now = self.now();
        if self.awaits_collector() {
            return self.waiting(&self.describe_wait_for_collector());
        }
        if let Some(reason) = self.describe_wait_for_registry() {
            return self.waiting(&reason);
        }
        let table_trouble = self.find_table_trouble();
        if let Some(TableTrouble::Waiting(reason)) = &table_trouble {
            return self.waiting(reason);
        }
        if let WorkerState::FindingStarts { wait_reason: Some(reason), .. } = &self.state {
            return self.waiting(reason);
        }
        if let Some(reason) = self.retained.budget.lasting_failure(now) {
            return self.waiting(reason);
        }
        if let Some(reason) = self.retained.watchdog.problem() {
            return self.waiting(reason);
        }
        if self.failure_backoff.is_failing(now) {
            return Health::new(State::Failing, "nearly every record fails, so it backs off".to_owned());
        }
        if !self.is_running() {
            return Health::new(State::Starting, None);
        }
        if let Some(TableTrouble::Loading(progress)) = table_trouble {
            return Health::new(State::Restoring, progress);
        }
        let throttling = self.throttle.reason(now).map(String::from);
        if self.has_preparing_task() {
            return Health::new(State::Restoring, throttling);
        }
        if throttling.is_some() {
            return Health::new(State::Throttled, throttling);
        }
        Health::new(State::Running, None)
    }

    fn waiting(&self, reason: &str) -> Health {
        Health::new(State::Waiting, self.context.logger.mask(reason).into_owned())
    }

    fn describe_wait_for_collector(&self) -> String {
        let cause = match self.context.spans.as_ref().and_then(|sink| sink.retry_reason()) {
            Some(cause) => format!("; it {cause}"),
            None => String::new(),
        };
        format!("the collector has not taken its spans, so the rest wait in Kafka{cause}")
    }
}
