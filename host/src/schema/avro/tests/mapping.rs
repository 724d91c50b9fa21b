//! How each type is shown, what else it takes on writing, and what it refuses.

use super::support::*;
use crate::message::Corr;
use crate::schema::UnknownFields;

#[test]
fn an_integer_may_have_any_form_but_must_be_whole_and_in_range() {
    let out_of_range = "it is out of range for an int";
    check(
        r#""int""#,
        &[
            ("7.0", "7"),
            ("7e0", "7"),
            ("0.07E+2", "7"),
            ("700e-2", "7"),
            ("-0.0", "0"),
            ("0e999999999999999999999", "0"),
            (r#""-12""#, "-12"),
            ("2147483647", "2147483647"),
            ("2147483648", out_of_range),
            ("-2147483649", out_of_range),
            ("1e999999999", out_of_range),
            ("7.5", "it has a fraction, where an int is expected"),
            ("1e-999999999", "it has a fraction, where an int is expected"),
            (r#"" 7""#, "it is a string that is not an int"),
            (r#""""#, "it is a string that is not an int"),
            ("true", "it is a boolean, where an int is expected"),
        ],
    );
    check(
        r#""long""#,
        &[
            ("-9223372036854775808", "-9223372036854775808"),
            ("9.223372036854775807e18", "9223372036854775807"),
            ("9223372036854775808", "it is out of range for a long"),
        ],
    );
}

#[test]
fn a_float_is_rounded_but_never_to_infinity() {
    check(
        r#""float""#,
        &[
            ("0.1", "0.1"),
            ("16777217", "16777216.0"),
            (r#""2.5""#, "2.5"),
            (r#""Infinity""#, r#""Infinity""#),
            ("1e39", "it is out of range for a float"),
            (r#""inf""#, "it is a string that is not a float"),
        ],
    );
    check(r#""double""#, &[("-0.0", "-0.0"), ("1e999999999", "it is out of range for a double")]);
}

#[test]
fn a_decimal_keeps_its_scale_and_loses_no_digit() {
    let too_large = "it has more than the 3 digits before the point that fit";
    let too_fine = "it has more decimal places than the schema's scale of 2";
    check(
        &decimal(5, 2),
        &[
            ("7", "7.00"),
            ("-999.990", "-999.99"),
            ("5e-2", "0.05"),
            (r#""1.5""#, "1.50"),
            ("1000", too_large),
            ("1e999999999", too_large),
            ("0.001", too_fine),
            ("1e-999999999", too_fine),
        ],
    );
    check(&decimal(2, 2), &[("0", "0.00"), ("-0.5", "-0.50")]);
    let longest = format!("-{}", "9".repeat(1000));
    check(&decimal(5000, 0), &[(&longest, &longest)]);
    assert_eq!(decode(&schema(&decimal(5, 2)), &[0]).unwrap(), "0.00");
}

#[test]
fn a_framed_decimal_at_the_top_level_has_no_length() {
    let (schema, mut out) = (schema(&decimal(5, 2)), Vec::new());
    schema.encode(b"1.28", true, UnknownFields::Fail, 100, &mut out).unwrap();
    assert_eq!(out, [0, 0x80]);
    assert_eq!(schema.decode(&out, true, BOUNDS).unwrap().json, b"1.28");
}

#[test]
fn a_timestamp_needs_an_offset_and_may_not_be_finer_than_its_unit() {
    let shown = r#""2026-03-14T09:26:00.000Z""#;
    let other = "it is a string that is not a timestamp such as 2026-03-14T09:26:53Z";
    check(
        &logical("long", "timestamp-millis"),
        &[
            (r#""2026-03-14T09:26Z""#, shown),
            (r#""2026-03-14 10:56:00.000000+01:30""#, shown),
            (r#""2026-03-13T23:26:00-1000""#, shown),
            (r#""2026-03-14T10:26:00+01""#, shown),
            ("1773480360000", shown),
            (r#""1773480360000""#, shown),
            (r#""2026-03-14T09:26:00.0001Z""#, "it has a finer fraction of a second than the schema's unit"),
            (r#""2026-03-14T09:26:00""#, other),
            (r#""2026-02-29T09:26:00Z""#, other),
            (r#""2016-12-31T23:59:60Z""#, other),
        ],
    );
    check(
        &logical("long", "timestamp-nanos"),
        &[
            (r#""1677-09-21T00:12:43.145224192Z""#, r#""1677-09-21T00:12:43.145224192Z""#),
            (r#""1677-09-21T00:12:43.145224191Z""#, "it is out of range for its type"),
        ],
    );
    let not_local = "it is a string that is not a local timestamp such as 2026-03-14T09:26:53";
    check(&logical("long", "local-timestamp-micros"), &[(shown, not_local)]);
    check(&logical("int", "date"), &[(shown, "it is a string that is not a date such as 2026-03-14")]);
}

#[test]
fn a_time_that_no_text_can_show_is_a_number() {
    let same = |count| (count, count);
    check(
        &logical("int", "date"),
        &[("-719528", r#""0000-01-01""#), same("-719529"), ("2932896", r#""9999-12-31""#), same("2932897")],
    );
    check(&logical("int", "time-millis"), &[same("-1"), same("86400000"), ("86399999", r#""23:59:59.999""#)]);
    check(&logical("long", "timestamp-millis"), &[same("9223372036854775807"), same("-9223372036854775808")]);
}

#[test]
fn bytes_uuids_symbols_and_durations_are_checked() {
    check(r#""bytes""#, &[(r#""AQ""#, r#""AQ==""#), (r#""a b""#, "it is a string that is not base64 text")]);
    check(r#"{"type":"fixed","name":"F","size":2}"#, &[(r#""AQID""#, "it has 3 bytes, where 2 are expected")]);
    check(r#""string""#, &[(r#""\ud800""#, "it has half a surrogate pair, which UTF-8 cannot hold")]);

    let (upper, lower) = (r#""3F2B8C1E-7A4D-4E6F-9B05-C2D1E8A7F630""#, r#""3f2b8c1e-7a4d-4e6f-9b05-c2d1e8a7f630""#);
    check(&logical("string", "uuid"), &[(upper, upper), (r#""x""#, "it is a string that is not a UUID")]);
    check(r#"{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}"#, &[(upper, lower)]);

    let symbols = r#"{"type":"enum","name":"E","symbols":["A","B"],"default":"A"}"#;
    check(symbols, &[(r#""\u0042""#, r#""B""#), (r#""C""#, "it is a string that is not a symbol of its enum")]);

    check(
        r#"{"type":"fixed","name":"F","size":12,"logicalType":"duration"}"#,
        &[
            (
                r#"{"days":2,"months":1,"milliseconds":4294967295}"#,
                r#"{"months":1,"days":2,"milliseconds":4294967295}"#,
            ),
            (r#"{"months":-1,"days":0,"milliseconds":0}"#, "`months` is out of range for an unsigned int"),
        ],
    );
}

#[test]
fn members_may_come_in_any_order_or_under_an_alias_and_the_last_of_a_name_counts() {
    let fields = [("a", r#""int","aliases":["old"]"#), ("b", r#"["string","null"]"#), ("c", r#""int","default":3"#)];
    let plain = r#"{"a":1,"b":null,"c":3}"#;
    check(
        &record("R", &fields),
        &[
            (r#"{"a":1}"#, plain),
            (r#" { "c" : 3 , "\u0061" : 1 } "#, plain),
            (r#"{"old":1,"_corr":{"x":[]}}"#, plain),
            (r#"{"a":1,"old":2}"#, plain),
            (r#"{"c":3,"a":1,"old":2}"#, plain),
            (r#"{"old":2,"a":1}"#, plain),
            (r#"{"a":2,"b":"x","c":4,"c":3,"b":null,"a":1}"#, plain),
            (r#"{"a":"no int","a":1}"#, plain),
            (r#"{"a":1,"a":[]}"#, "`a` is an array, where an int is expected"),
            ("{}", "`a` is missing, and the schema has no default for it"),
            (r#"{"a":1,"d":1}"#, "`d` is not in the schema; add it there, or give the topic `unknownFields: drop`"),
        ],
    );
    let schema = schema(&record("R", &fields));
    assert_eq!(encode_with(&schema, r#"{"d":1,"a":1}"#, UnknownFields::Drop), encode(&schema, plain));
    check(r#"{"type":"map","values":"int"}"#, &[(r#"{"b":"x","_a":1,"\u0062":2}"#, r#"{"_a":1,"b":2}"#)]);
}

#[test]
fn errors_name_the_field() {
    let line = record("Line", &[("prices", r#"{"type":"map","values":["null","long"]}"#)]);
    let order = record("Order", &[("lines", &format!(r#"{{"type":"array","items":{line}}}"#))]);
    let misfit = "`lines[1].prices.net` is a boolean, where null or a long is expected";
    check(&order, &[(r#"{"lines":[{"prices":{}},{"prices":{"net":true}}]}"#, misfit)]);

    for (datum, problem) in [
        (&[2, 2][..], "ends too soon, in `lines.prices`"),
        (&[2, 2, 1], "has a negative length, in `lines.prices`"),
        (&[2, 2, 2, 0xff], "has a string that is not UTF-8, in `lines.prices`"),
        (&[2, 2, 0, 4], "has a branch that its union lacks, in `lines.prices`"),
        (&[0xff; 11], "has a number of more than 64 bits, in `lines`"),
        (&[0, 0, 0], "has 2 bytes left over after its datum"),
    ] {
        assert_eq!(decode(&schema(&order), datum).unwrap_err(), format!("Avro that {problem}"));
    }
    assert_eq!(decode(&schema(r#""int""#), &long(1 << 31)).unwrap_err(), "Avro that has an int of more than 32 bits");
    assert_eq!(decode(&schema(r#""boolean""#), &[2]).unwrap_err(), "Avro that has a boolean that is neither 0 nor 1");
}

#[test]
fn an_array_may_come_in_blocks_with_sizes_and_may_be_long() {
    let ints = r#"{"type":"array","items":"int"}"#;
    assert_eq!(decode(&schema(ints), &[3, 4, 2, 4, 2, 6, 0]).unwrap(), "[1,2,3]");
    for count in [63, 64, 10_000] {
        let json = serde_json::to_string(&(0..count).collect::<Vec<_>>()).unwrap();
        check(ints, &[(&json, &json)]);
    }
}

#[test]
fn a_message_has_the_corr_and_the_username_of_its_top_level() {
    const CORR: &str = "93024f6a-2124-4819-953a-997cf941256f";
    let jwt = record("Jwt", &[("sub", r#""string""#), ("_corr", r#""int""#)]);
    let schema =
        schema(&record("R", &[("_corr", r#"["null","string"]"#), ("_jwt", &jwt), ("a_rather_long_name", r#""int""#)]));
    for (corr, expected) in [(format!("\"{CORR}\""), Corr::parse(CORR.as_bytes())), ("null".to_owned(), None)] {
        let json = format!(r#"{{"_corr":{corr},"_jwt":{{"sub":"é","_corr":1}},"a_rather_long_name":1}}"#);
        let datum = schema.decode(&encode(&schema, &json).unwrap(), false, BOUNDS).unwrap();
        let message = datum.into_message(BOUNDS).unwrap();
        assert_eq!(message.bytes(), json.as_bytes());
        assert_eq!((message.corr(), message.username()), (expected, Some(r#""é""#.as_bytes())));
    }
}
