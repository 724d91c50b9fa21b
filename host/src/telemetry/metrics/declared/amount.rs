//! A value of a declared metric. It is a decimal, so that a sum of money is exact and the same in any order.

use rust_decimal::Decimal;

/// One value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    pub exact: Decimal,
    /// The nearest float, which a histogram compares with its bounds.
    pub real: f64,
}

/// Why something is left out of a declared metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Missing,
    NotANumber,
    TooLarge,
    Negative,
    UndeclaredMetric,
    UndeclaredLabel,
}

impl Refusal {
    pub const COUNT: usize = Self::UndeclaredLabel as usize + 1;

    /// The value of the `reason` label, which is a public promise, and what the log says.
    pub fn reason_and_text(self) -> (&'static str, &'static str) {
        match self {
            Self::Missing => ("missing", "a message lacks its `value`"),
            Self::NotANumber => ("not-a-number", "a value is no finite number"),
            Self::TooLarge => ("too-large", "a value has more than 28 digits before the point"),
            Self::Negative => ("negative", "a value is negative, and a counter cannot go down"),
            Self::UndeclaredMetric => ("undeclared-metric", "the part does not declare it, or does so with `from`"),
            Self::UndeclaredLabel => ("undeclared-label", "it was given a label that is not declared"),
        }
    }
}

impl Amount {
    pub const ONE: Self = Self { exact: Decimal::ONE, real: 1.0 };

    /// Reads a value of validated JSON.
    pub fn of_json(json: &[u8]) -> Result<Self, Refusal> {
        let text = str::from_utf8(json).map_err(|_| Refusal::NotANumber)?;
        let real = text.parse().map_err(|_| Refusal::NotANumber)?;
        if text.contains(['e', 'E']) { Self::of_real(real) } else { Self::of_digits(text, real) }
    }

    /// It takes the shortest decimal that gives the float, so `0.1` is a tenth.
    pub fn of_real(real: f64) -> Result<Self, Refusal> {
        if !real.is_finite() {
            return Err(Refusal::NotANumber);
        }
        Self::of_digits(&real.to_string(), real)
    }

    fn of_digits(digits: &str, real: f64) -> Result<Self, Refusal> {
        if real.abs() >= 1e28 {
            return Err(Refusal::TooLarge);
        }
        // Digits that do not fit are rounded.
        let exact = digits.parse().map_err(|_| Refusal::TooLarge)?;
        Ok(Self { exact, real })
    }
}

/// The nearest float. The crate's own conversion can be a few bits off.
pub fn to_real(exact: Decimal) -> f64 {
    exact.to_string().parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_cents_is_exact_however_they_are_given() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut cents = 0_i64;
        let mut sum = Decimal::ZERO;
        for _ in 0..10_000 {
            let price = random.i64(-1_000_000..100_000_000);
            let real = price as f64 / 100.0;
            let amount = match random.u8(..3) {
                0 => Amount::of_real(real),
                1 => Amount::of_json(format!("{real:.2}").as_bytes()),
                _ => Amount::of_json(format!("{price}e-2").as_bytes()),
            };
            cents += price;
            sum += amount.unwrap().exact;
        }
        assert_eq!((sum, to_real(sum)), (Decimal::new(cents, 2), cents as f64 / 100.0));
    }

    #[test]
    fn any_float_is_near_its_amount_or_is_refused() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let real = if random.bool() {
                f64::from_bits(random.u64(..))
            } else {
                random.f64() * 10_f64.powi(random.i32(-30..30))
            };
            match Amount::of_real(real) {
                Ok(amount) => assert!((to_real(amount.exact) - real).abs() <= 1e-28 + real.abs() * 1e-16, "{real}"),
                Err(refusal) => {
                    assert_eq!((real.abs() < 1e28, refusal == Refusal::TooLarge), (false, real.is_finite()))
                }
            }
        }
    }

    #[test]
    fn only_a_json_number_is_an_amount() {
        for json in [r#""12""#, "true", "{}", "[1]", "1e999"] {
            assert_eq!(Amount::of_json(json.as_bytes()), Err(Refusal::NotANumber), "{json}");
        }
        assert_eq!(Amount::of_json(&[b'9'; 100_000]), Err(Refusal::TooLarge));
        let long_fraction = [&b"0."[..], &[b'3'; 100_000]].concat();
        assert_eq!(to_real(Amount::of_json(&long_fraction).unwrap().exact), 1.0 / 3.0);
    }
}
