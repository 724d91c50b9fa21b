//! Joins under `weir test`.

use weir_tests::*;

#[test]
fn pairs_that_are_joined_again_do_not_replace_each_other() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "
        parts:
          - { type: join, name: j, left: { fromTopic: orders, on: $customer }, right: { fromTopic: customers, on: $_id } }
          - { type: join, name: k, left: { fromStream: j, on: $left.product }, right: { fromTopic: products, on: $_id } }",
    );
    let orders = (0..5).map(|n| json!({"_id": n, "customer": "c", "product": "p"}).to_string());
    rig.write("apps/app/test/topics/from/customers/1.json", r#"{"_id": "c"}"#);
    rig.write("apps/app/test/topics/from/orders/2.json", orders.collect::<Vec<_>>().join("\n"));
    rig.write("apps/app/test/topics/from/products/3.json", r#"{"_id": "p"}"#);
    let counts = "j.left.in: 5, j.right.in: 1, j.left.out: 5, k.left.in: 5, k.right.in: 1, k.right.out: 5";
    rig.write("apps/app/test/expected.yaml", format!("counts: {{ {counts} }}"));
    rig.weir(&["test", "apps"]).succeeded();
}
