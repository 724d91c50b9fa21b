//! The text under which the host keeps a table's row: a string bare, and anything else as canonical JSON.

use weir_guest::{Result, ToJson};

use crate::libjq::{Kind, Value};

/// The host writes a number that would need more zeros than this with an exponent.
const MAX_ZEROS: i128 = 40;

pub fn text_of(key: &Value) -> Result<String> {
    key.as_str().map_or_else(|| canonical_json(key), |text| Ok(text.into()))
}

/// Members are in the order of their names, and equal numbers have one text.
fn canonical_json(value: &Value) -> Result<String> {
    match value.kind() {
        Kind::Array => {
            let items: Vec<_> = value.items().map(|item| canonical_json(&item)).collect::<Result<_>>()?;
            Ok(format!("[{}]", items.join(",")))
        }
        Kind::Object => {
            let mut fields: Vec<_> = value.fields().collect();
            fields.sort_by(|(left, _), (right, _)| left.as_str().cmp(&right.as_str()));
            let member = |(name, value): &(Value, Value)| Ok(format!("{}:{}", json(name)?, canonical_json(value)?));
            let members: Vec<_> = fields.iter().map(member).collect::<Result<_>>()?;
            Ok(format!("{{{}}}", members.join(",")))
        }
        Kind::Number => json(value).map(|written| plain_number(&written).unwrap_or(written)),
        _ => json(value),
    }
}

fn json(value: &Value) -> Result<String> {
    let mut text = Vec::new();
    value.write_json(&mut text)?;
    Ok(String::from_utf8(text)?)
}

/// Gives `None` where the text stays as it is: for NaN, which jq writes as `null`, and for an exponent past 64 bits.
fn plain_number(written: &str) -> Option<String> {
    let (mantissa, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let (sign, mantissa) = mantissa.split_at(mantissa.find(|character: char| character.is_ascii_digit())?);
    let all_digits = mantissa.replace('.', "");
    let digits = all_digits.trim_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }

    let leading_zeros = all_digits.len() - all_digits.trim_start_matches('0').len();
    let written_point = mantissa.find('.').unwrap_or(mantissa.len());
    let digits_before_point = written_point as i128 - leading_zeros as i128 + i128::from(exponent.parse::<i64>().ok()?);
    let power = digits_before_point - digits.len() as i128;
    let zeros = |count: i128| "0".repeat(count as usize);
    let unsigned = match (digits_before_point, power) {
        _ if power > MAX_ZEROS || digits_before_point < -MAX_ZEROS => format!("{digits}e{power}"),
        (_, 0..) => format!("{digits}{}", zeros(power)),
        (..=0, _) => format!("0.{}{digits}", zeros(-digits_before_point)),
        _ => format!("{}.{}", &digits[..digits_before_point as usize], &digits[digits_before_point as usize..]),
    };
    Some(format!("{sign}{unsigned}"))
}
