//! What a member says about itself in one control topic.

use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;

use super::link::ControlLink;
use super::member::ClusterMember;
use super::records::{self, ApplicationStatus, HOST_FORMAT, Heartbeat};
use crate::runtime::Status;
use crate::telemetry::cut;

const MAX_ERROR_BYTES: usize = 1000;
/// This is below a broker's default limit on a record.
const MAX_HEARTBEAT_BYTES: usize = 900_000;
/// In a heartbeat that is too large, each application is cut to these sizes in turn.
const STATUS_SIZES: [usize; 4] = [32 << 10, 4 << 10, 1 << 10, 0];
const SHORT_ERROR_BYTES: usize = 60;

/// A team's topic hears only of that team's applications.
pub fn current_heartbeat(member: &ClusterMember, link: &ControlLink) -> Heartbeat {
    let config = member.config();
    // These are read before the applications, which are then at least as new as the answers.
    let acks = link.acks.lock().clone();
    let links = member.links();
    let mut lag: std::collections::BTreeMap<_, _> = links.iter().flat_map(|link| link.lags.lock().clone()).collect();
    lag.retain(|name, _| link.sees(&config, name));

    let statuses = member.supervisor.statuses_where(|name| link.sees(&config, name)).into_iter();
    let debugging = member.debugging.lock();
    let applications = statuses.map(|status| {
        let name = status.revision.compiled.manifest.name.clone();
        let debug = debugging.get(&name).cloned();
        (name, ApplicationStatus { debug, ..application_status(status) })
    });

    Heartbeat {
        version: crate::VERSION.into(),
        host_format: HOST_FORMAT,
        interval_millis: config.background_interval.as_millis() as u64,
        follows_deployments: member.follows_deployments(),
        is_leader: member.is_leader.load(SeqCst),
        applications: applications.collect(),
        acks,
        lag,
    }
}

fn application_status(
    Status { revision, health, last_error, time_lags, stop, followed_pause }: Status,
) -> ApplicationStatus {
    let manifest = &revision.compiled.manifest;
    let topics = &revision.compiled.topology.topics;
    let shortened = |error: String| cut(&error, MAX_ERROR_BYTES).into_owned();
    ApplicationStatus {
        version: manifest.version.clone(),
        revision: revision.number,
        state: health.state,
        detail: health.detail.map(shortened),
        stopped_at: stop.as_ref().map(|stop| stop.time),
        last_error: stop.map(|stop| stop.reason).or(last_error).map(shortened),
        pause: followed_pause,
        tables: manifest.table_outlines(),
        group: manifest.group.clone(),
        inputs: topics.iter().filter(|topic| topic.is_read).map(|topic| topic.name.to_string()).collect(),
        time_lags,
        team: manifest.team.clone(),
        debug: None,
        usage: None,
    }
}

/// Time lags change all the time, so they wait for the next heartbeat that is due.
pub fn without_time_lags(mut heartbeat: Heartbeat) -> Heartbeat {
    heartbeat.applications.values_mut().for_each(|status| status.time_lags.clear());
    heartbeat
}

/// Encodes a heartbeat. If it would not fit in a record, the applications that take the most lose their details.
pub fn encode_within_limit(mut heartbeat: Heartbeat) -> Bytes {
    for size in STATUS_SIZES {
        let encoded = records::encode(&heartbeat);
        if encoded.len() <= MAX_HEARTBEAT_BYTES {
            return encoded;
        }
        heartbeat.applications.values_mut().for_each(|status| shrink(status, size));
        for ack in heartbeat.acks.values_mut() {
            shorten(&mut ack.refusal, size.max(SHORT_ERROR_BYTES));
        }
    }
    records::encode(&heartbeat)
}

fn shrink(status: &mut ApplicationStatus, size: usize) {
    let steps: [fn(&mut ApplicationStatus); 4] = [
        |status| status.usage.iter_mut().for_each(|usage| usage.parts.clear()),
        |status| (status.time_lags, status.tables) = Default::default(),
        |status| [&mut status.detail, &mut status.last_error].into_iter().for_each(|it| shorten(it, SHORT_ERROR_BYTES)),
        |status| (status.inputs, status.usage) = (Vec::new(), None),
    ];
    for step in steps {
        if records::encode(status).len() > size {
            step(status);
        }
    }
}

fn shorten(error: &mut Option<String>, bytes: usize) {
    if let Some(error) = error {
        error.truncate(error.floor_char_boundary(bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::State;

    fn status(inputs: usize) -> ApplicationStatus {
        ApplicationStatus {
            pause: None,
            stopped_at: None,
            tables: Default::default(),
            version: "1".into(),
            revision: 1,
            state: State::Running,
            detail: None,
            last_error: Some("e".repeat(MAX_ERROR_BYTES)),
            group: "g".into(),
            inputs: vec!["t".repeat(200); inputs],
            time_lags: Vec::new(),
            team: None,
            debug: None,
            usage: None,
        }
    }

    #[test]
    fn the_largest_applications_lose_their_details_so_that_a_heartbeat_fits() {
        let mut heartbeat = Heartbeat::default();
        heartbeat.applications.extend((0..400).map(|number| (format!("large-{number}"), status(1000))));
        heartbeat.applications.insert("small".into(), status(2));

        let encoded = encode_within_limit(heartbeat);
        let sent: Heartbeat = records::decode(&encoded).unwrap();
        assert!(encoded.len() <= MAX_HEARTBEAT_BYTES);
        assert_eq!(sent.applications.len(), 401);
        assert_eq!(sent.applications["small"], status(2));
    }
}
