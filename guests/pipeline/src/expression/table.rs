//! The operators that take the values of their arguments.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::slice;

use bigdecimal::RoundingMode;

use super::arguments::{Outcome, array, arrays, instant, text};
use super::arithmetic::{self, of_double, of_two_doubles};
use super::strings::{self, Ends};
use super::{arrays, conversions, dates, events, sets};
use crate::text::{base64_decode, base64_encode, uri_decode, uri_encode};
use crate::time::{NANOS_PER_MILLI, NANOS_PER_SECOND};
use crate::value::{Value, compare_alike, compare_any};

const MANY: usize = usize::MAX;

/// An operator, by the way in which it takes its arguments.
pub enum Operator {
    /// It takes one, bare.
    One(fn(&Value) -> Outcome),
    /// It takes a list of so many.
    List(RangeInclusive<usize>, fn(&[Value]) -> Outcome),
    /// It takes a list of two, and is false for anything else.
    Comparison(fn(&Value, &Value) -> bool),
    /// It takes an object with these required and optional members. One that is left out is null.
    Named(&'static [&'static str], &'static [&'static str], fn(&[Value]) -> Outcome),
}

use Operator::{Comparison, List, Named, One};

pub fn operator(name: &str) -> Option<Operator> {
    [of_numbers, of_logic, of_arrays, of_strings, of_types].into_iter().find_map(|group| group(name))
}

fn of_numbers(name: &str) -> Option<Operator> {
    Some(match name {
        "$add" => List(1..=MANY, arithmetic::add),
        "$subtract" => List(2..=2, arithmetic::subtract),
        "$multiply" => List(1..=MANY, arithmetic::multiply),
        "$divide" => List(2..=2, arithmetic::divide),
        "$mod" => List(2..=2, arithmetic::remainder),
        "$pow" => List(2..=2, arithmetic::power),
        "$abs" => One(arithmetic::abs),
        "$ceil" => One(|it| arithmetic::round(slice::from_ref(it), RoundingMode::Ceiling)),
        "$floor" => One(|it| arithmetic::round(slice::from_ref(it), RoundingMode::Floor)),
        "$round" => List(1..=2, |it| arithmetic::round(it, RoundingMode::HalfUp)),
        "$trunc" => List(1..=2, |it| arithmetic::round(it, RoundingMode::Down)),
        "$sqrt" => One(|it| of_double(it, f64::sqrt)),
        "$exp" => One(|it| of_double(it, f64::exp)),
        "$ln" => One(|it| of_double(it, f64::ln)),
        "$log" => List(2..=2, |it| of_two_doubles(it, f64::log)),
        "$log10" => One(|it| of_double(it, f64::log10)),
        "$sin" => One(|it| of_double(it, f64::sin)),
        "$cos" => One(|it| of_double(it, f64::cos)),
        "$tan" => One(|it| of_double(it, f64::tan)),
        "$asin" => One(|it| of_double(it, f64::asin)),
        "$acos" => One(|it| of_double(it, f64::acos)),
        "$atan" => One(|it| of_double(it, f64::atan)),
        "$atan2" => List(2..=2, |it| of_two_doubles(it, f64::atan2)),
        "$sinh" => One(|it| of_double(it, f64::sinh)),
        "$cosh" => One(|it| of_double(it, f64::cosh)),
        "$tanh" => One(|it| of_double(it, f64::tanh)),
        "$asinh" => One(|it| of_double(it, f64::asinh)),
        "$acosh" => One(|it| of_double(it, f64::acosh)),
        "$atanh" => One(|it| of_double(it, f64::atanh)),
        "$degreesToRadians" => One(|it| of_double(it, f64::to_radians)),
        "$radiansToDegrees" => One(|it| of_double(it, f64::to_degrees)),
        _ => return None,
    })
}

fn of_logic(name: &str) -> Option<Operator> {
    Some(match name {
        "$eq" => Comparison(Value::eq),
        "$ne" => Comparison(Value::ne),
        "$gt" => Comparison(|left, right| compare_alike(left, right).is_some_and(Ordering::is_gt)),
        "$gte" => Comparison(|left, right| compare_alike(left, right).is_some_and(Ordering::is_ge)),
        "$lt" => Comparison(|left, right| compare_alike(left, right).is_some_and(Ordering::is_lt)),
        "$lte" => Comparison(|left, right| compare_alike(left, right).is_some_and(Ordering::is_le)),
        "$cmp" => List(2..=2, |it| Ok((compare_any(&it[0], &it[1]) as i64).into())),
        "$not" => List(1..=1, |it| Ok((!it[0].is_true()).into())),
        "$allElementsTrue" => List(0..=MANY, |it| Ok(it.iter().all(Value::is_true).into())),
        "$anyElementsTrue" | "$anyElementTrue" => List(0..=MANY, |it| Ok(it.iter().any(Value::is_true).into())),
        _ => return None,
    })
}

fn of_arrays(name: &str) -> Option<Operator> {
    Some(match name {
        "$arrayElemAt" => List(2..=2, arrays::element_at),
        "$first" => One(|it| Ok(array(it)?.first().cloned().into())),
        "$last" => One(|it| Ok(array(it)?.last().cloned().into())),
        "$size" => One(|it| Ok(array(it)?.len().into())),
        "$slice" => List(2..=3, arrays::slice),
        "$range" => List(2..=3, arrays::range),
        "$in" => List(2..=2, |it| Ok(array(&it[1])?.contains(&it[0]).into())),
        "$indexOfArray" => List(2..=4, arrays::index_of),
        "$isArray" => One(|it| Ok(it.as_array().is_some().into())),
        "$reverseArray" => One(|it| Ok(array(it)?.iter().rev().cloned().collect())),
        "$concatArrays" => List(0..=MANY, |it| Ok(arrays(it)?.concat().into())),
        "$zip" => Named(&["inputs"], &["useLongestLength", "defaults"], arrays::zip),
        "$sort" => Named(&["input"], &["direction", "paths"], arrays::sort),
        "$arrayToObject" => One(arrays::to_object),
        "$objectToArray" => One(arrays::to_pairs),
        "$mergeObjects" => List(0..=MANY, arrays::merge_objects),
        "$unescape" => One(|it| Ok(arrays::unescape(it))),
        "$setUnion" => List(0..=MANY, sets::union),
        "$setIntersection" => List(1..=MANY, sets::intersection),
        "$setDifference" => List(2..=2, sets::difference),
        "$setEquals" => List(2..=MANY, sets::are_equal),
        "$setIsSubset" => List(2..=2, sets::is_subset),
        _ => return None,
    })
}

fn of_strings(name: &str) -> Option<Operator> {
    const REPLACING: &[&str] = &["input", "find", "replacement"];
    const SEARCHING: &[&str] = &["input", "regex"];
    Some(match name {
        "$concat" => List(0..=MANY, |it| it.iter().map(text).collect::<Outcome<String>>().map(Value::from)),
        "$toUpper" => One(|it| strings::change_case(it, str::to_uppercase)),
        "$toLower" => One(|it| strings::change_case(it, str::to_lowercase)),
        "$trim" => Named(&["input"], &["chars"], |it| strings::trim(it, Ends::Both)),
        "$ltrim" => Named(&["input"], &["chars"], |it| strings::trim(it, Ends::Start)),
        "$rtrim" => Named(&["input"], &["chars"], |it| strings::trim(it, Ends::End)),
        "$split" => List(2..=2, strings::split),
        "$strLenCP" => One(|it| Ok(text(it)?.chars().count().into())),
        "$strcasecmp" => List(2..=2, strings::compare_ignoring_case),
        "$substrCP" => List(3..=3, strings::substr),
        "$indexOfCP" => List(2..=4, strings::index_of),
        "$replaceOne" => Named(REPLACING, &[], |it| strings::replace(it, 1)),
        "$replaceAll" => Named(REPLACING, &[], |it| strings::replace(it, MANY)),
        "$regexMatch" => Named(SEARCHING, &["options"], strings::is_match),
        "$regexFind" => Named(SEARCHING, &["options"], |it| Ok(strings::find(it, 1)?.pop().into())),
        "$regexFindAll" => Named(SEARCHING, &["options"], |it| Ok(strings::find(it, MANY)?.into())),
        "$base64Encode" => One(|it| Ok(base64_encode(text(it)?).into())),
        "$base64Decode" => One(|it| Ok(base64_decode(text(it)?)?.into())),
        "$uriEncode" => One(|it| Ok(uri_encode(text(it)?).into())),
        "$uriDecode" => One(|it| Ok(uri_decode(text(it)?)?.into())),
        "$jsonToString" => One(|it| Ok(it.to_json().into())),
        "$stringToJson" => One(strings::parse_json),
        "$jes-href" => Named(&["app", "type"], &["id"], events::href),
        "$jes-name-uuid" => Named(&["scope", "key"], &[], events::name_uuid),
        "$jes-uuid" => One(|_| Ok(uuid::Uuid::new_v4().to_string().into())),
        _ => return None,
    })
}

fn of_types(name: &str) -> Option<Operator> {
    Some(match name {
        "$convert" => Named(&["input", "to"], &["onError", "onNull"], conversions::convert),
        "$toBool" => One(conversions::to_bool),
        "$toInt" => One(conversions::to_int),
        "$toLong" => One(conversions::to_long),
        "$toDouble" => One(conversions::to_double),
        "$toDecimal" => One(conversions::to_decimal),
        "$toString" => One(conversions::to_string),
        "$type" => One(conversions::type_of),
        "$fromEpochSeconds" => One(|it| dates::from_epoch(it, NANOS_PER_SECOND)),
        "$fromEpochMillis" => One(|it| dates::from_epoch(it, NANOS_PER_MILLI)),
        "$fromEpochNanos" => One(|it| dates::from_epoch(it, 1)),
        "$toEpochSeconds" => One(|it| dates::to_epoch(it, NANOS_PER_SECOND)),
        "$toEpochMillis" => One(|it| dates::to_epoch(it, NANOS_PER_MILLI)),
        "$toEpochNanos" => One(|it| dates::to_epoch(it, 1)),
        "$toDate" => One(|it| Ok(instant(it)?.0.date().to_string().into())),
        "$toYear" => One(|it| Ok(i64::from(instant(it)?.0.year()).into())),
        "$toMonth" => One(|it| Ok(i64::from(instant(it)?.0.month()).into())),
        "$toDay" => One(|it| Ok(i64::from(instant(it)?.0.day()).into())),
        _ => return None,
    })
}
