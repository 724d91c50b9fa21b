//! The metrics of what a team costs, and the way of its telemetry to a tenant of its own.

use std::process::Command;

use weir_tests::collector::Collector;
use weir_tests::*;

use super::{PUPPET, deploy_stream, start_host, two_teams};

fn sum_of(host: &Host, metric: &str, labels: &[&str]) -> f64 {
    host.series(metric, labels).iter().map(|(_, value)| value).sum()
}

/// The bytes of the keys, the values and the headers.
fn size_of(records: &[Record]) -> f64 {
    let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
    let of_headers =
        |record: &Record| record.headers.iter().map(|(name, value)| name.len() + length(value)).sum::<usize>();
    records.iter().map(|record| length(&record.key) + length(&record.value) + of_headers(record)).sum::<usize>() as f64
}

#[track_caller]
fn assert_within(share: f64, measured: f64, expected: f64) {
    assert!((measured - expected).abs() <= share * expected, "{measured} is not within {share} of {expected}");
}

#[test]
fn the_cost_metrics_add_up_to_the_kernels_cpu_time_and_to_the_bytes_in_the_topics() {
    // The figures agree only for a busy host. Heartbeats are no application's, so they have their usual interval.
    const MESSAGES: usize = 30_000;
    let rig = two_teams("traceSamplePercentage = 10\nbackgroundInterval = 5s");
    let host = start_host(rig.topics(&["traces"], 1).trace());
    deploy_stream(&rig, "payments", PUPPET);
    deploy_stream(&rig, "search", "stateful: true, component: keeper.wasm");
    deploy_stream(&rig, "search-copy", "");
    let names = ["payments", "search", "search-copy"];
    for name in names {
        host.reaches(name, "running");
    }

    let cpu_of = |labels: &[&str]| sum_of(&host, "weir_cpu_time_seconds_total", labels);
    let (counted_before, kernel_before) = (cpu_of(&[]), host.cpu_seconds());
    let message = |n: usize| {
        let (user, note) = (format!("user-{}", n % 500), "x".repeat(300));
        json!({"_id": user, "_corr": uuid(), "user": user, "amount": 1, "do": [["burn", 100_000]], "note": note})
    };
    for name in names {
        rig.send(&format!("{name}-in"), (0..MESSAGES).map(message));
    }
    for name in names {
        rig.records(&format!("{name}-out"), MESSAGES);
    }
    assert_within(0.15, cpu_of(&[]) - counted_before, host.cpu_seconds() - kernel_before);

    let payments = ["team=\"payments\"", "application=\"payments\""];
    let in_part = sum_of(&host, "weir_part_time_seconds_total", &payments);
    assert!(in_part > 0.2 * cpu_of(&payments) && in_part < cpu_of(&payments), "{in_part}");
    assert!(sum_of(&host, "weir_part_time_seconds_total", &["application=\"search-copy\""]) > 0.0);

    let mut traces = rig.read("traces");
    traces.retain(|record| record.json().to_string().contains("payments"));
    let of_payments = |metric: &str, label: &str| sum_of(&host, metric, &[payments[0], payments[1], label]);
    assert_within(
        0.1,
        of_payments("weir_kafka_io_bytes_total", "direction=\"read\""),
        size_of(&rig.read("payments-in")),
    );
    assert_within(0.1, of_payments("weir_telemetry_size_bytes_total", "signal=\"traces\""), size_of(&traces));
    let written = size_of(&rig.read("payments-out")) + size_of(&traces);
    assert_within(0.1, of_payments("weir_kafka_io_bytes_total", "direction=\"written\""), written);
}

/// Starts the real Collector with the config in the manual, and returns it with its address.
fn start_router(rig: &Rig, tenants: &[Collector; 3]) -> (Host, String) {
    let manual = std::fs::read_to_string(repository().join("docs/teams.md")).unwrap();
    let config = manual.split("```").find_map(|block| block.strip_prefix("yaml\n# collector.yaml")).unwrap();
    // The Collector's own metrics would take a fixed port.
    rig.write("collector.yaml", format!("{config}  telemetry: {{ metrics: {{ level: none }} }}"));

    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new(services::folder().join("collector"));
    command.arg("--config").arg(rig.path("collector.yaml"));
    command.env("LISTEN", &address);
    for (name, tenant) in ["PAYMENTS_OTLP", "SEARCH_OTLP", "PLATFORM_OTLP"].into_iter().zip(tenants) {
        command.env(name, &tenant.url);
    }
    let router = Host::start(&mut command);
    router.says(&["Everything is ready"]);
    (router, address)
}

#[test]
fn the_manuals_collector_config_routes_each_teams_three_signals_to_its_own_tenant() {
    let rig = two_teams("otlp.metricsInterval = 500ms");
    let tenants = [(); 3].map(|()| Collector::start());
    let (_router, address) = start_router(&rig, &tenants);
    rig.topics(&["traces"], 1).trace().configure(&format!("otlp.http = \"http://{address}\""));
    let _host = start_host(&rig);

    // One trace crosses both teams.
    let corr = uuid();
    for team in ["payments", "search"] {
        deploy_stream(&rig, team, PUPPET);
        rig.send(&format!("{team}-in"), [json!({"_corr": corr, "do": [["log", format!("hello from {team}")]]})]);
    }

    for (team, tenant) in ["payments", "search"].into_iter().zip(&tenants) {
        let has_line = |text: &str| tenant.received().logs.iter().any(|log| log["body"].to_string().contains(text));
        until_equal(|| tenant.received().spans.len(), 2);
        // The second is the runtime's own line.
        until_equal(|| [has_line(&format!("hello from {team}")), has_line(&format!("{team} starts"))], [true; 2]);
        until(|| tenant.metric("json_streams.messages", "part"), |counts| counts["p.out"] == 1);

        let received = tenant.received();
        for item in received.spans.iter().chain(&received.logs).chain(&received.points) {
            let resource = item.get("resource").unwrap_or(&item["metric"]["resource"]);
            assert_eq!((&resource["team"], &item["attributes"]["team"]), (&json!(team), &json!(team)), "{item}");
        }
    }

    until(|| tenants[2].metric("json_streams.messages", "application"), |counts| counts["traces"].is_u64());
    let platform = tenants[2].received();
    assert!(platform.spans.is_empty() && !platform.logs.is_empty());
    for item in platform.logs.iter().chain(&platform.points) {
        assert!(!["payments", "search"].map(Value::from).contains(&item["attributes"]["application"]), "{item}");
    }
}
