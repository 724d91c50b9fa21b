//! An aggregate's reducers, validators, preprocessors and `uniqueExpression`.

use weir_tests::*;

use super::play;

fn aggregate(fields: &str) -> Rig {
    let rig = Rig::embedded();
    let fields = fields.replace('\n', " ");
    rig.application(
        "app",
        &format!("parts: [{{ type: aggregate, name: a, aggregateType: t, environment: x, {fields} }}]"),
    );
    rig
}

fn send(command: &str, id: &str, fields: &str) -> String {
    let own = format!("_id: {id}, _type: t, _command: {command}, _corr: {}", uuid());
    let user = if fields.contains("_jwt") { "" } else { "_jwt: { sub: ann }," };
    format!("- send: {{ topic: t-command@, value: {{ {own}, {user} {fields} }} }}\n")
}

fn expect(topic: &str, value: &str) -> String {
    format!("- expect: {{ topic: t-{topic}@, value: {{ {value} }} }}\n")
}

#[test]
fn a_reducer_is_jslt_jq_or_a_pipeline() {
    let rig = aggregate(
        "commands: [
           { name: plus, reducer: reducers/plus.jslt, description: Adds. },
           { name: twice, reducer: reducers/twice.jq },
           { name: minus, reducer: reducers/minus.yaml },
           { name: never, reducer: [{ $match: { command.really: true } }] } ]",
    );
    rig.write("apps/app/reducers/plus.jslt", "import \"../lib/n.jslt\" as n\n{\"n\": n:of(.state) + 1} + .state");
    rig.write("apps/app/lib/n.jslt", "def of(state) fallback($state.n, 0)");
    rig.write("apps/app/reducers/twice.jq", "import \"../lib/n.jq\" as n; .state | .n |= n::twice");
    rig.write("apps/app/lib/n.jq", "def twice: . * 2;");
    rig.write(
        "apps/app/reducers/minus.yaml",
        "- $set: { state.n: { $subtract: [$state.n, $command.by] } }\n- $replaceWith: $state",
    );

    let mut script = String::new();
    for (command, n) in [("plus", 1), ("twice", 2), ("minus", -3)] {
        script += &(send(command, "i", "by: 5") + &expect("aggregate", &format!("n: {n}")));
    }
    script += &(send("never", "i", "") + "- expect: { topic: t-aggregate@, nothing: true }");
    play(&rig, &script, "logs: []");
}

#[test]
fn a_validator_sees_the_state_and_comes_between_the_access_check_and_the_reducer() {
    let rig = aggregate(
        "commands: { take: { validator: take.yaml, reducer: '.state.n -= .command.n | .state' },
                     put: { validator: { conditions: [{ n: { $exists: true }, $code: REQUIRED }] } } }",
    );
    rig.write(
        "apps/app/take.yaml",
        "conditions: [{ $expr: { $lte: [$n, $_state.n] }, $location: n, $code: TOO_MANY }]",
    );
    let script = [
        send("put", "i", ""),
        expect("reply", "_error: true, _command: put, errors: [{ location: /n, code: REQUIRED }]"),
        send("put", "i", "n: 5, _acl: { write: [ann] }"),
        expect("reply", "n: 5"),
        send("take", "i", "n: 6, _jwt: { sub: bob }"),
        expect("reply", "_statusCode: 403"),
        send("take", "i", "n: 6"),
        expect("reply", "_error: true, n: 6, errors: [{ location: /n, code: TOO_MANY }]"),
        send("take", "i", "n: 2"),
        expect("reply", "n: 3"),
    ];
    let counts = "a.command.put: 2, a.command.take: 3, a.event.put: 1, a.event.take: 1";
    play(
        &rig,
        &script.concat(),
        &format!("counts: {{ {counts}, a.invalid-command.put: 1, a.invalid-command.take: 2 }}"),
    );
}

#[test]
fn preprocessors_drop_change_and_multiply_commands_and_their_state_stays_with_the_id() {
    let rig = aggregate(
        "preprocessor: [{ $deduplicate: { expression: $ref, collection: refs } }, { $set: { by: 10 } }],
         commands: { add: { preprocessor: [{ $unwind: $n }, { $set: { n: { $multiply: [$n, $by] } } }],
                            reducer: '.state.n += .command.n | .state' } }",
    );
    let script = [
        send("add", "i", "ref: 1, n: [1, 2]"),
        expect("aggregate", "_id: i, n: 10"),
        expect("aggregate", "_id: i, n: 30"),
        send("add", "I", "ref: 1, n: [4]"),
        send("add", "j", "ref: 1, n: [4]"),
        expect("aggregate", "_id: j, n: 40"),
        send("put", "k", "ref: 1"),
        expect("aggregate", "_id: k, by: 10"),
        "- send: { topic: t-command@, key: i, value: null }\n- expect: { topic: t-aggregate@, nothing: true }".into(),
    ];
    play(&rig, &script.concat(), "counts: { a.command.add: 3, a.event.add: 3, a.command.put: 1, a.event.put: 1 }");
}

#[test]
fn a_preprocessor_may_delay_send_and_batch_each_instances_commands() {
    let rig = aggregate(
        "preprocessor: [{ $delay: { duration: $wait, topic: later } }],
         commands: { put: { preprocessor: [{ $send: { topic: puts } }] },
                     add: { preprocessor: [{ $per: { amount: 2, as: all, timeout: 1000 } },
                                           { $replaceWith: { $mergeObjects: [$all.0, { n: { $size: $all } }] } }],
                            reducer: '.state.n = .command.n | .state' } }",
    );
    let script = [
        send("put", "i", "wait: 500"),
        send("put", "k", ""),
        "- expect: { topic: puts, key: k }\n- expect: { topic: later, nothing: true }\n".into(),
        send("add", "i", ""),
        send("add", "j", ""),
        send("add", "i", ""),
        expect("aggregate", "_id: i, n: 2"),
        "- expect: { topic: t-aggregate@, nothing: true }\n- advance: 1s\n- expect: { topic: later, key: i }\n".into(),
        expect("aggregate", "_id: j, n: 1"),
    ];
    let counts = "a.command.put: 2, a.command.add: 3, a.preprocessor.timer: 2, a.out: 2, a.event.add: 2";
    play(&rig, &script.concat(), &format!("counts: {{ {counts} }}"));
}

#[test]
fn commands_with_one_unique_value_go_to_the_first_ones_instance() {
    let rig = aggregate("uniqueExpression: $owner, commands: { add: { reducer: '.state | .n += 1' } }");
    let script = [
        send("add", "first", "owner: { a: 1, b: 2 }"),
        send("add", "second", "owner: { b: 2.0, a: 1 }"),
        expect("aggregate", "_id: first, n: 1"),
        expect("aggregate", "_id: first, n: 2"),
        send("add", "third", "owner: 7"),
        send("add", "fourth", "owner: '7'"),
        expect("aggregate", "_id: third, n: 1"),
        expect("aggregate", "_id: fourth, n: 1"),
        send("add", "none", ""),
        "- expect: { topic: t-aggregate@, nothing: true }".into(),
    ];
    play(&rig, &script.concat(), "counts: { a.command.add: 5, a.event.add: 4 }");
}

#[test]
fn a_reducer_may_not_have_state_or_send() {
    for stage in ["$count: n", "$send: { topic: t }", "$delay: { duration: 1, topic: t }"] {
        let rig = aggregate(&format!("commands: {{ c: {{ reducer: [{{ {stage} }}] }} }}"));
        rig.weir(&["check", "apps"]).failed(2, &["application.yaml:3", "a reducer only gives the next state"]);
    }
}
