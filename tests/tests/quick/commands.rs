//! `dev`, `produce`, `consume` and `trace`.

use weir_tests::*;

#[test]
fn the_demo_shows_counts_of_all_four_kinds_and_a_trace_across_two_applications() {
    let rig = Rig::embedded();
    let demo = Host::start(&mut rig.command(&["dev", "--port", "0"]));
    for counted in [
        ["incoming", "merged "],
        ["priced", "items "],
        ["addressed", "left.out "],
        ["product", "invalid-command.reserve "],
    ] {
        demo.says(&counted);
    }
    demo.says(&[" ms ", "orders", "priced.taxed", "\"total\""]);
    demo.says(&[" ms ", "stock", "product.command.reserve"]);

    let announcement = demo.says(&["listens on 127"]);
    let address = announcement.split(' ').nth(5).unwrap().trim_end_matches('.').to_owned();
    let low = rig.weir(&["consume", "--broker", &address, "-n", "1", "low-stock"]).succeeded().lines();
    let timeline = rig.weir(&["trace", "--broker", &address, low[0]["_corr"].as_str().unwrap()]).succeeded().out;
    assert_has(&timeline, &["incoming.merged", "product.event.reserve", "low.out"]);
    rig.weir(&["trace", "--broker", &address, &uuid()]).failed(1, &["has no event", "--since"]);
    assert_eq!(demo.stop().matches("no transactions").count(), 1);
}

#[test]
fn lines_go_in_and_out_in_either_format_however_they_were_saved() {
    let rig = Rig::embedded();
    let input = "\u{feff}{\"_id\": \"a\", \"n\": 123456789012345678901234567890}\r\n\r\n# a comment\r\n\t{\"_id\": 7, \"d\": 1.10}\r{\"x\": \"é\"}";
    for format in ["json", "cbor-gzip"] {
        let topic = rig.topics(&[format], 1).name(format);
        Finished::of(&mut rig.command(&["produce", "--format", format, &topic]), input.as_bytes()).succeeded();
        let records = rig.records(format, 3);
        assert_eq!(
            records.iter().map(|record| record.key.clone()).collect::<Vec<_>>(),
            [Some("a".into()), Some("7".into()), None]
        );
        assert_eq!(records[0].value.as_ref().unwrap().starts_with(b"\x1f\x8b"), format != "json");
        let expected = "{\"_id\":\"a\",\"n\":123456789012345678901234567890}\n{\"_id\":7,\"d\":1.10}\n{\"x\":\"é\"}\n";
        assert_eq!(rig.weir(&["consume", &topic]).succeeded().out, expected);
        assert_eq!(field(&rig.weir(&["consume", "--envelope", "-n", "2", &topic]).lines(), "key"), json!(["a", "7"]));
    }
}

#[test]
fn a_bad_line_is_named_and_those_before_it_are_written() {
    let rig = Rig::embedded();
    let topic = rig.topics(&["in"], 1).name("in");
    let produce = |input: &[u8]| Finished::of(&mut rig.command(&["produce", &topic]), input);
    produce(b"{}\n{\n  \"pretty\": true\n}\n")
        .failed(1, &["line 2 is invalid JSON", "one JSON object on each line", "The 1 records before"]);
    produce(b"\xff\xfe[\0]\0").failed(1, &["line 1 is", "one JSON object on each line"]);
    produce(b"{\"a\": \"\xe9\"}").failed(1, &["invalid UTF-8"]);
    rig.records("in", 1);
}

#[test]
fn the_console_refuses_a_foreign_host_or_asks_for_the_token_and_probes_need_neither() {
    let token = "0123456789abcdef";
    for (entry, refusal, credentials) in
        [(String::new(), 403, None), (format!("admin.token = {token}"), 401, Some(token))]
    {
        let rig = Rig::embedded();
        let host = rig.configure(&entry).stream("").run();
        let status = |path: &str, name: &str, token: Option<&str>| {
            let mut request = http().get(host.url(path)).header("host", name);
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            request.send().unwrap().status().as_u16()
        };
        for path in ["/", "/api/overview", "/api/logs", "/api/dead-letters/app"] {
            assert_eq!(status(path, "rebound.example", None), refusal);
            until_equal(|| status(path, "localhost", credentials), 200);
        }
        assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| status(path, "rebound.example", None)), [200; 3]);
        assert_eq!(http().post(host.url("/api/overview")).bearer_auth(token).send().unwrap().status(), 405);
    }
}
