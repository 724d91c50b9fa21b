//! What the supervisor does for `weir pause`, `weir resume` and `weir delete --purge`.

use std::time::{Duration, Instant};

use super::pauses::{Pause, PauseOrders};
use super::revision::Revision;
use super::supervisor::Supervisor;

/// How long a purge waits for the application's workers to close their local tables.
const MAX_LEAVE_TIME: Duration = Duration::from_secs(30);
const LEAVE_POLL: Duration = Duration::from_millis(20);

impl Supervisor {
    /// Takes the orders of a team's control topic, or with none those of the operator's. Workers follow by themselves.
    pub fn set_pauses(&self, team: Option<&str>, orders: PauseOrders) {
        self.process.pauses.set(team, orders);
    }

    /// Logs what has been paused or resumed, and starts what had stopped and is now to work again.
    ///
    /// Call it often, from the one thread that changes those applications.
    pub fn follow_pauses(&self, is_wanted: impl Fn(&str) -> bool) {
        let mut to_restart: Vec<(Revision, Pause)> = Vec::new();
        for (name, application) in self.applications.lock().running.iter_mut().filter(|(name, _)| is_wanted(name)) {
            let pause = application.runner.pause();
            if pause == application.pause || pause == Pause::Unknown {
                continue;
            }

            let logger = self.logger_for(&application.revision);
            match (application.pause.order(), pause.order()) {
                (None, Some(order)) => logger.info(format_args!("{name} is {}", order.description)),
                (Some(_), None) => logger.info(format_args!("{name} is resumed")),
                _ => {}
            }
            if pause.needs_workers() && application.runner.is_stopping() {
                to_restart.push((application.revision.clone(), pause));
            } else {
                application.pause = pause;
            }
        }

        for (revision, pause) in to_restart {
            let name = revision.compiled.manifest.name.clone();
            let on_probation = false;
            if let Err(error) = self.run(revision, on_probation) {
                self.refuse(Some(&name), &error);
            }
            // Only now, or the workers that have ended would pass for having followed it.
            if let Some(application) = self.applications.lock().running.get_mut(&name) {
                application.pause = pause;
            }
        }
    }

    /// Deletes the local state and the tables of an application that has been removed. The error says why it cannot.
    pub fn delete_local_state(&self, name: &str) -> Result<(), String> {
        let services = &self.services;
        let changelog_prefix = format!("{}.{name}.", services.config().prefix());

        let deadline = Instant::now() + MAX_LEAVE_TIME;
        loop {
            let has_left = !self.applications.lock().leaving.contains_key(name);
            let is_state_gone = services.tables.delete_all(&changelog_prefix).map_err(|error| error.to_string())?;
            let are_tables_gone = services.host_tables.delete_all(name).map_err(|error| error.to_string())?;
            if has_left && is_state_gone && are_tables_gone {
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Err("its local state is still in use".into());
            }
            std::thread::sleep(LEAVE_POLL);
            self.maintain();
        }
    }
}
