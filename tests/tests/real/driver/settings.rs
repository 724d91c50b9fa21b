//! Settings that `weir check` passes work for every client.

use weir_tests::*;

use super::KEEPER;

#[test]
fn a_producers_size_limit_does_not_bind_consumers() {
    for setting in ["max.request.size = 5242880", "fetch.max.bytes = 500000"] {
        let rig = Rig::real();
        rig.configure(&format!("kafka.{setting}")).stream(KEEPER).weir(&["check", "apps"]).succeeded();
        rig.send("in", [json!({"user": "u", "amount": 1})]);
        assert_eq!(rig.weir(&["consume", &rig.name("in")]).succeeded().lines().len(), 1);
        for count in 1..=2 {
            // The second host has no local state, and restores it.
            let host = rig.configure(&format!("dataDirectory = data-{count}")).run();
            assert_eq!(rig.values("out", count)[count - 1]["sum"], count);
            host.stop();
            rig.send("in", [json!({"user": "u", "amount": 1})]);
        }
    }
}

#[test]
fn timeouts_are_fitted_to_a_transactions() {
    for setting in ["delivery.timeout.ms = 120000", "transaction.timeout.ms = 10000", "socket.timeout.ms = 120000"] {
        let rig = Rig::real();
        let host = rig.configure(&format!("kafka.{setting}")).stream("").run();
        rig.send("in", [Record::of("no JSON")]).records("weir.app.dead-letters", 1);
        host.stop();
        assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["1 dead letter"]);
        // With two names for a setting, the order of a hash table would choose.
        (0..4).for_each(|_| _ = rig.weir(&["replay", "app"]).succeeded());
    }
}

#[test]
fn check_refuses_what_no_client_could_start_with() {
    for (settings, cause) in [
        ("retries = 0", "`retries`"),
        ("max.poll.interval.ms = 5000", "`session.timeout.ms`"),
        ("security.protocol = SASL_SSL, sasl.mechanism = OAUTHBEARER", "`kafka.sasl.oauthbearer.token.endpoint.url`"),
        ("sasl { mechanism = PLAIN, username = ann, password = secret }", "kafka.security.protocol"),
    ] {
        let rig = Rig::real();
        rig.configure(&format!("kafka {{ {settings} }}"));
        rig.application("app", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@ }]");
        rig.weir(&["check", "apps"]).failed(2, &["application.conf", cause]);
    }
}
