//! What a message looks like as JSON, and what else is taken for it.

use super::{BOUNDS, MODERN, OLD, decode, encode, message};
use crate::schema::{TopLevel, UnknownFields};

#[test]
fn each_form_that_is_taken_is_read_back_in_the_usual_one() {
    let order = message(MODERN, "Order");
    for (given, expected) in [
        (r#""lines":[{"skuCode":"a","count":"7"}]"#, r#""lines":[{"sku_code":"a","count":7}]"#),
        (r#""big":7.0,"small":"12e2""#, r#""big":7,"small":1200"#),
        (r#""big":-922337203685477580.80e1"#, r#""big":-9223372036854775808"#),
        (r#""big":0e99999999999,"small":null,"iban":null,"points":0"#, r#""big":0,"points":0"#),
        (r#""big":1,"big":2,"_corr":3,"_id":"kept""#, r#""big":2,"_id":"kept""#),
        (r#""ratio":1.50,"wrapped":"-0""#, r#""ratio":1.5,"wrapped":-0.0"#),
        (r#""ratio":"NaN","wrapped":"-Infinity""#, r#""ratio":"NaN","wrapped":"-Infinity""#),
        (r#""raw":"-_8""#, r#""raw":"+/8=""#),
        (r#""level":"SMALL""#, r#""level":"LOW""#),
        (r#""level":-1"#, r#""level":"BELOW""#),
        (r#""level":9"#, r#""level":9"#),
        (r#""at":-1"#, r#""at":"1969-12-31T23:59:59.999Z""#),
        (r#""at":"1773480413589.5""#, r#""at":"2026-03-14T09:26:53.589500Z""#),
        (r#""at":"2026-03-14T10:26:53+01:00""#, r#""at":"2026-03-14T09:26:53Z""#),
        (r#""at":"9999-12-31T23:59:59.999999999Z""#, r#""at":"9999-12-31T23:59:59.999999999Z""#),
        (r#""at":{"seconds":-62135596800}"#, r#""at":"0001-01-01T00:00:00Z""#),
        (r#""at":{"seconds":1773480413589}"#, r#""at":{"seconds":1773480413589,"nanos":0}"#),
        (r#""took":"-0.25s""#, r#""took":"-0.250s""#),
        (r#""took":{"seconds":1,"nanos":-1}"#, r#""took":{"seconds":1,"nanos":-1}"#),
        (r#""mask":"user_name,a.bC""#, r#""mask":"userName,a.bC""#),
        (r#""mask":{"paths":["line_1"]}"#, r#""mask":{"paths":["line_1"]}"#),
        (r#""extra":{"b":1.50,"a":[null,{}]},"free":null"#, r#""extra":{"a":[null,{}],"b":1.5},"free":null"#),
        (r#""any":{},"nothing":{}"#, r#""any":{},"nothing":{}"#),
        (r#""any":{"count":1,"@type":"t/Line"}"#, r#""any":{"@type":"t/Line","sku_code":"","count":1}"#),
        (r#""any":{"@type":"t/Line","@bytes":"EAE="}"#, r#""any":{"@type":"t/Line","sku_code":"","count":1}"#),
        (r#""any":{"@type":"t/Other","@bytes":"EAE="}"#, r#""any":{"@type":"t/Other","@bytes":"EAE="}"#),
        (
            r#""any":{"@type":"t/google.protobuf.Timestamp","value":0}"#,
            r#""any":{"@type":"t/google.protobuf.Timestamp","value":"1970-01-01T00:00:00Z"}"#,
        ),
    ] {
        let json = decode(&order, &encode(&order, &format!("{{{given}}}")).unwrap());
        assert_eq!(json.replace(r#""lines":[],"#, ""), format!("{{{expected}}}"));
    }
}

#[test]
fn a_misfit_names_its_field() {
    let order = message(MODERN, "Order");
    for (given, expected) in [
        (r#""lines":[{},{"count":"secret"}]"#, "`lines[1].count` is a string, where an int32 is expected"),
        (r#""lines":[{"count":2147483648}]"#, "`lines[0].count` is out of range for an int32"),
        (r#""lines":[{"colour":1}]"#, "`lines[0].colour` is not in the schema"),
        (r#""lines":[null]"#, "`lines[0]` is null, where an object is expected"),
        (r#""lines":{}"#, "`lines` is an object, where an array is expected"),
        (r#""small":-1"#, "`small` is out of range for a uint32"),
        (r#""big":1e99999999999"#, "`big` is out of range for an int64"),
        (r#""scalars":{"f":1e38}"#, "`scalars.f` is out of range for an sint64"),
        (r#""big":7.5"#, "`big` has a fraction, where an int64 is expected"),
        (r#""ratio":1e39"#, "`ratio` is out of range for a float"),
        (r#""raw":"secret!""#, "`raw` is not base64"),
        (r#""level":"secret""#, "`level` is no value of the enum `Level`"),
        (r#""iban":"\ud800""#, "`iban` has half a surrogate pair"),
        (r#""next":{"points":1,"iban":""}"#, "`next.points` is set along with `iban`"),
        (r#""at":"2026-03-14T09:26:53""#, "`at` is no timestamp"),
        (r#""at":1e18"#, "`at` is out of range for a timestamp"),
        (r#""took":5"#, "`took` is a number, where a duration"),
        (r#""any":{"@type":"t/Other","a":1}"#, "`any.@type` must name a message of the schema"),
        (r#""any":{"@type":"t/Level"}"#, "`any.@type` must name a message of the schema"),
        (r#""any":{"@bytes":"","a":1}"#, "`any.a` is not in the schema"),
        (r#""lists":{"numbers":{"x":1}}"#, "`lists.numbers.x` is a name that does not fit"),
        (r#""lists":{"flags":{"true":[]}}"#, "`lists.flags.true` is an array"),
    ] {
        let misfit = encode(&order, &format!("{{{given}}}")).unwrap_err();
        assert!(misfit.starts_with(expected) && !misfit.contains("secret"), "{misfit}");
    }
}

#[test]
fn a_string_is_no_number_unless_json_would_read_it_as_one() {
    let order = message(MODERN, "Order");
    for text in ["01234", "+32", "-07", ".5", "5.", " 7", "inf"] {
        for field in ["big", "small", "ratio", "wrapped", "level"] {
            let outcome = encode(&order, &format!(r#"{{"{field}":"{text}"}}"#));
            assert!(outcome.is_err_and(|misfit| misfit.starts_with(&format!("`{field}` is"))), "{field}: {text}");
        }
    }
}

#[test]
fn unknown_fields_can_be_dropped_at_any_depth() {
    let order = message(MODERN, "Order");
    let mut datum = Vec::new();
    order.encode(br#"{"a":1,"lines":[{"b":2,"count":3}]}"#, UnknownFields::Drop, &mut datum).unwrap();
    assert_eq!(datum, [0x12, 2, 0x10, 3]);
}

#[test]
fn the_order_of_members_has_no_bearing_on_the_bytes() {
    let lists = message(MODERN, "Lists");
    let sorted = encode(&lists, r#"{"packed":[1,-1],"loose":[1],"flags":{"false":0,"true":1}}"#).unwrap();
    assert_eq!(hex::encode(&sorted), "0a020201 1501000000 3a0408001000 3a0408011001".replace(' ', ""));
    assert_eq!(encode(&lists, r#"{"flags":{"true":1,"false":0},"loose":[1],"packed":[1,-1]}"#).unwrap(), sorted);
}

#[test]
fn a_list_may_be_packed_or_not_and_a_maps_entry_may_lack_its_parts() {
    // `packed` is loose and `loose` is packed. An entry is empty, and the field 15 is unknown.
    let datum = hex::decode("0802 120401000000 0804 2a00 7801".replace(' ', "")).unwrap();
    let json = decode(&message(MODERN, "Lists"), &datum);
    assert!(json.starts_with(r#"{"packed":[1,2],"loose":[1],"#), "{json}");
    assert!(json.contains(r#""lines":{"":{"sku_code":"","count":0}}"#), "{json}");
}

#[test]
fn proto2_has_required_fields_groups_and_extensions() {
    let old = message(OLD, "Old");
    let json = r#"{"id":0,"loose":[],"tight":[],"part":[{"size":1}],"labels":{},"[flag]":false}"#;
    assert_eq!(hex::encode(encode(&old, json).unwrap()), "08002b30012ca00600");
    assert_eq!(decode(&old, &encode(&old, json).unwrap()), json);
    assert_eq!(
        encode(&old, r#"{"id":1,"part":[{"inner":{"id":null}}]}"#).unwrap_err(),
        "`part[0].inner.id` is missing, and the schema requires it"
    );
}

#[test]
fn a_well_known_type_at_the_top_level_keeps_its_form_unless_it_only_has_the_name() {
    let declare = |field| format!("syntax = 'proto3'; package google.protobuf; message StringValue {{ {field} }}");
    for (field, json, top_level) in [
        ("string value = 1;", r#""a""#, TopLevel::Others),
        ("string other = 1;", r#"{"other":"a"}"#, TopLevel::Records),
    ] {
        let message = message(&declare(field), "google.protobuf.StringValue");
        let datum = message.decode(b"\x0a\x01a", BOUNDS).unwrap();
        assert_eq!((&datum.json[..], datum.is_record), (json.as_bytes(), top_level == TopLevel::Records));
        assert_eq!(message.top_level(), top_level);
    }
}

#[test]
fn a_null_value_is_null_whatever_its_number() {
    let free_is_null_value_2 = [0x8a, 0x01, 0x02, 0x08, 0x02];
    assert_eq!(decode(&message(MODERN, "Order"), &free_is_null_value_2), r#"{"lines":[],"free":null}"#);
}
