//! Lists of applications, included files and parameters, and what `weir check` refuses.

use weir_tests::*;

use super::{offline_stream, play};

#[test]
fn what_weir_cannot_run_is_refused_by_name_and_line_with_what_to_write() {
    let rig = offline_stream("pipeline: lib/stages.yaml");
    let refused: [(&[&str], &str); 6] = [
        (&["$lookup"], "`table` part"),
        (&["$merge", "$out", "$delete"], "`toTopic`"),
        (&["$http", "$signJwt"], "a request topic"),
        (&["$s3Attachments", "$s3Csv", "$s3Out", "$s3Transfer"], "Kafka Connect"),
        (&["$lag", "$probe"], "weir's metrics"),
        (&["$ofAPlugin"], "`component`"),
    ];
    let mut cases = Vec::new();
    for (stages, advice) in refused {
        cases.extend(stages.iter().map(|stage| (format!("{stage}: {{}}"), [*stage, advice])));
    }
    cases.extend(
        [
            ("$set: { a: { $jes-find: {} } }", ["$jes-find", "`table` part"]),
            ("$match: { $expr: { $jes-findOne: {} } }", ["$jes-findOne", "`table` part"]),
            ("$group: { _id: 1, a: { $median: $a } }", ["$median", "`component`"]),
            ("$macth: {}", ["$macth", "did you mean `$match`?"]),
            ("$match: { a: { $regex: '(' } }", ["pattern", ""]),
            ("$jslt: '{\"a\": nope(1)}'", ["nope", "does not compile"]),
            ("$jq: '.a |'", ["syntax error", ""]),
            ("$jslt: 'resource:/a.jslt'", ["resource:", ""]),
            ("$validate: gone.yaml", ["cannot read", "lib/gone.yaml"]),
            ("$set: { a: '${NONE}' }", ["${NONE}", "no value"]),
        ]
        .map(|(stage, pieces)| (stage.into(), pieces)),
    );
    for (stage, [name, advice]) in cases {
        rig.write("apps/app/lib/stages.yaml", format!("- $set: {{ a: 1 }}\n- $count: n\n- {stage}\n"));
        rig.weir(&["check", "apps"]).failed(2, &["lib/stages.yaml:3", name, advice]);
    }

    rig.write("apps/app/lib/stages.yaml", "- $deduplicate: { expression: $a, collection: c }\n".repeat(2));
    rig.weir(&["check", "apps"]).failed(2, &["lib/stages.yaml:2", "this `collection` too"]);

    rig.write("apps/app/lib/stages.yaml", "Some notes,\non two lines.");
    rig.weir(&["check", "apps"]).failed(2, &["lib/stages.yaml:1: this is plain text"]);

    rig.write("apps/app/lib/stages.yaml", "- $group: { _id: { $max: [$a, $b] } }\n");
    let checked = rig.weir(&["check", "apps"]).succeeded();
    let said = checked.out + &checked.err;
    assert_has(&said, &["lib/stages.yaml:1", "$max", "with p\n"]);
    assert_eq!(said.matches("$max").count(), 1, "{said}");
}

#[test]
fn a_file_that_leads_to_itself_is_refused() {
    for (fields, file, text) in [
        ("pipeline: a.yaml", "a.yaml", "- ./a.yaml"),
        ("pipeline: a.yaml", "a.yaml", "include: { file: ../app/a.yaml, parameters: { N: 1 } }"),
        ("pipeline: [{ $validate: a.yaml }]", "a.yaml", "include: [a.yaml]"),
        ("pipeline: [{ $validate: a.yaml }]", "a.yaml", "conditions: [{ next: { ref: a.yaml } }]"),
        ("pipeline: [{ $jslt: a.jslt }]", "a.jslt", "import \"a.jslt\" as a\n."),
        ("jq: a.jq", "a.jq", "import \"a.jq\" as a; ."),
        ("jq: .", "application.yaml", "- application.yaml"),
    ] {
        let rig = offline_stream(fields);
        rig.write(&format!("apps/app/{file}"), text);
        rig.weir(&["check", "apps"]).failed(2, &[&format!("{file}:1"), "itself"]);
    }
}

#[test]
fn files_that_each_name_the_next_one_many_times_are_refused() {
    let rig = offline_stream("pipeline: 0.yaml");
    for level in 0..12 {
        rig.write(&format!("apps/app/{level}.yaml"), json!(vec![format!("{}.yaml", level + 1); 10]).to_string());
    }
    rig.write("apps/app/12.yaml", "$set: { a: 1 }");
    rig.weir(&["check", "apps"]).failed(2, &["limits.fileSize"]);
}

#[test]
fn parameters_reach_included_files_their_names_and_their_keys() {
    let rig = Rig::embedded();
    rig.configure(r#"environment = tst, applications.app.rates = "{\"eur\": {\"cents\": 7}}""#);
    rig.application(
        "app",
        "parameters: { FIELD: price, KIND: outer, LABEL: '${KIND}-label', RATES: 'config-json:rates' }\n\
         parts: parts/all.yaml",
    );
    rig.write(
        "apps/app/parts/all.yaml",
        "- include: { file: one.json, parameters: { KIND: 'inner-${KIND}', FILE: set } }",
    );
    let part = json!({
        "type": "stream", "name": "p", "fromTopic": "in${-:ENV}", "toTopic": "out${-:NONE}",
        "pipeline": ["../${FILE}.yaml"],
    });
    rig.write("apps/app/parts/one.json", format!("\u{feff}{part:#}").replace('\n', "\r\n"));
    rig.write("apps/app/set.yaml", "$set:\n  ${KIND}: $${FIELD}\n  label: ${LABEL}\n  rate: ${RATES.eur.cents}");
    let script = "
        - send: { topic: in-tst, value: { price: 3 } }
        - expect: { topic: out, value: { inner-outer: 3, label: outer-label, rate: 7 } }";
    play(&rig, script, "counts: { p.in: 1, p.out: 1 }");
}

#[test]
fn a_manifest_may_list_applications_and_a_host_follows_the_list() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 1);
    let application = |name: &str, mark: &str| {
        let (from, to, pipeline) = (rig.name("in"), rig.name("out"), json!([{"$set": {"mark": mark}}]));
        let part = json!({"type": "stream", "name": "p", "fromTopic": from, "toTopic": to, "pipeline": pipeline});
        json!({"application": name, "version": "1", "parts": [part]})
    };
    let write_list = |list: Value| rig.write("apps/application.json", list.to_string());
    rig.write("apps/c/application.json", application("c", "c").to_string());
    write_list(json!([application("a", "a"), application("b", "b"), "c/application.json"]));

    let checked = rig.weir(&["check", "apps"]).succeeded();
    assert_eq!((checked.out + &checked.err).matches("is sound").count(), 3);
    for name in ["a", "b"] {
        rig.write(&format!("apps/test/{name}/topics/from/{}/1.json", rig.name("in")), "{}");
        rig.write(&format!("apps/test/{name}/topics/to/{}/1.json", rig.name("out")), json!({"mark": name}).to_string());
    }
    assert_eq!(rig.weir(&["test", "apps"]).succeeded().out, "passed apps/test/a\npassed apps/test/b\n");

    let host = rig.run();
    let marks_after = |count| {
        let mut marks =
            Vec::from_iter(rig.send("in", [json!({})]).values("out", count).iter().map(|it| it["mark"].to_string()));
        marks.sort();
        marks.concat().replace('"', "")
    };
    assert_eq!(marks_after(3), "abc");

    write_list(json!([application("a", "x"), "c/application.json"]));
    until_equal(|| host.metric("weir_swaps_total", &[r#"application="a""#]), 1);
    until_equal(|| host.application("b"), Value::Null);
    write_list(json!([application("a", "x"), "gone.yaml"]));
    host.says(&["cannot read", "gone.yaml"]);
    assert_eq!(marks_after(5), "abccx");
}
