//! `weir debug`, `weir profile` and `weir top`, on two hosts.

use weir_tests::load::Load;
use weir_tests::*;

use super::{PUPPET, deploy_stream, start_host, status_of, two_teams};

/// Sends both partitions of an application's input messages with these steps, until it is ended.
fn keep_busy(rig: &Rig, name: &str, steps: Value) -> Load {
    let (sender, topic) = (rig.kafka.producer(&[]), rig.name(&format!("{name}-in")));
    Load::of(0, move |first| {
        let numbers = first..first + 4;
        sender.send(&topic, numbers.clone().map(|n| json!({"_id": n.to_string(), "_corr": uuid(), "do": steps})));
        numbers.end
    })
}

#[test]
fn debug_takes_effect_on_every_host_for_one_application_and_ends_by_itself() {
    let rig = two_teams("traceSamplePercentage = 1\napplications.search.traceSamplePercentage = 100");
    rig.topics(&["traces"], 1).trace();
    let hosts = [start_host(&rig), start_host(&rig)];
    let names = ["payments", "payments-other", "search"];
    for name in names {
        deploy_stream(&rig, name, PUPPET);
    }
    // Says how many of 40 new messages of an application are traced.
    let traced_of = |name: &str| {
        let corrs: Vec<_> = (0..40).map(|_| uuid()).collect();
        let before = rig.read(&format!("{name}-out")).len();
        let message = |corr| json!({"_id": corr, "_corr": corr, "do": [["log-fine", format!("fine in {name}.")]]});
        rig.send(&format!("{name}-in"), corrs.iter().map(message)).records(&format!("{name}-out"), before + 40);
        let traces: String = rig.read("traces").iter().map(|record| record.json().to_string()).collect();
        corrs.iter().filter(|corr| traces.contains(corr.as_str())).count()
    };
    let debug =
        |options: &[&str]| rig.weir(&[&["debug", "--team", "payments", "payments"], options].concat()).succeeded();
    assert!(traced_of("payments") < 10);
    until_equal(|| traced_of("search"), 40);

    assert_has(&debug(&["--log", "FINE", "--sample", "100"]).err, &["payments is debugged on 2 instances"]);
    assert_has(&rig.weir(&["status"]).succeeded().out, &["DEBUGGED", "FINE", "100%"]);
    until_equal(|| traced_of("payments"), 40);
    assert!(traced_of("payments-other") < 10);
    let load = keep_busy(&rig, "payments", json!([["log-fine", "fine in payments."]]));
    for host in &hosts {
        host.says(&["FINE", "fine in payments.", "team=payments"]);
        host.says(&["FINE", "a batch of", "offsets", &rig.name("payments-in"), "ms in `p`"]);
        assert!(!host.log().contains("fine in payments-other"));
    }
    let sent = load.end();
    until(
        || rig.read("payments-out").iter().filter(|it| it.json()["_id"] != it.json()["_corr"]).count(),
        |&n| n == sent,
    );

    debug(&["--off"]);
    assert!(status_of(&rig, "payments")["debug"].is_null());
    debug(&["--log", "FINE", "--sample", "100", "--for", "3s"]);
    for host in &hosts {
        until_equal(|| host.log().matches("payments is no longer debugged").count(), 2);
    }
    until_equal(|| status_of(&rig, "payments")["debug"].clone(), Value::Null);
    let fine_lines = || hosts.each_ref().map(|host| host.log().matches("fine in payments.").count());
    let before = fine_lines();
    assert!(traced_of("payments") < 10);
    assert_eq!(fine_lines(), before);
    for host in &hosts {
        assert_eq!(host.metric("json_streams_starts_total", &["application=\"payments\""]), 1);
    }
}

#[test]
fn profile_names_the_slow_function_and_top_the_busy_part() {
    let rig = two_teams("");
    let _hosts = [start_host(&rig), start_host(&rig)];
    deploy_stream(&rig, "payments", PUPPET);
    deploy_stream(&rig, "payments-jq", "jq: 'reduce range(2000) as $n (.; .sum += $n)'");
    deploy_stream(&rig, "search", "");
    let profile =
        |arguments: &[&str]| rig.weir(&[&["profile", "--team", "payments", "--for", "3s"], arguments].concat());

    let load = keep_busy(&rig, "payments", json!([["burn", 2_000_000]]));
    let top = || serde_json::from_str::<Value>(&rig.weir(&["top", "--json"]).succeeded().out).unwrap();
    let busiest = until(top, |teams| teams[0]["team"] == "payments" && teams[0]["inRate"].as_f64() > Some(10.0));
    let part = &busiest[0]["applications"]["payments"]["parts"]["p"];
    assert!(part["cpu"].as_f64() > Some(0.0) && part["memory"].as_u64() > Some(0), "{part}");
    assert_has(&rig.weir(&["top"]).succeeded().out, &["TEAM, APPLICATION, PART", "\n  payments-jq ", "\n    p "]);

    let printed = profile(&["payments", "p", "-o", "profile.json"]).succeeded().out;
    assert_has(printed.lines().nth(2).unwrap(), &["test_puppet::burn"]);
    assert!(printed.contains("on 2 instances") && !printed.contains("interpreter"), "{printed}");
    let file: Value = serde_json::from_slice(&std::fs::read(rig.path("profile.json")).unwrap()).unwrap();
    assert!(file["meta"]["preprocessedProfileVersion"].is_u64() && file.to_string().contains("test_puppet::burn"));
    load.end();

    let _load = keep_busy(&rig, "payments-jq", json!([]));
    assert_has(&profile(&["payments-jq"]).succeeded().out, &["the functions of the jq interpreter"]);
    profile(&["payments", "q"]).failed(1, &["no such part", "write one of p"]);
    rig.weir(&["profile", "search"]).failed(1, &["search has no guest"]);
}
