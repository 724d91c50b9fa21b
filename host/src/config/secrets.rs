//! The text that must not appear in any output.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::credentials::{SensitiveValues, possible_tokens};
use super::endpoint::Endpoint;
use super::masker::{Masker, Pattern, Scope};
use super::variables::Variables;
use crate::document::{Content, Invalid, Node, parse_duration, parse_size};

/// A shorter value is not masked: it would blot out ordinary text, and so give itself away.
const MIN_SECRET_LENGTH: usize = 4;
/// A number with this many significant digits does not turn up inside another by chance.
const UNMISTAKABLE_DIGITS: usize = 8;

/// A set of secrets, which masks them in text. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    masker: Arc<Masker>,
    /// The values of the parameters that are named as secrets are. They are masked only for an application that has
    /// them, but then wherever they appear.
    secret_parameters: Arc<[String]>,
}

impl Secrets {
    /// The host's own secrets.
    pub(super) fn in_config(root: &Node, variables: &Variables) -> Self {
        let SensitiveValues { credentials, headers, secret_parameters } = SensitiveValues::find(root, variables);
        let none = Self { masker: Arc::default(), secret_parameters: secret_parameters.into() };
        let credentials = credentials.into_iter().map(|text| Pattern { text, scope: Scope::Anywhere });
        none.and_patterns(credentials).and_possible_secrets(headers)
    }

    /// These secrets, and every text and number in `value`.
    pub fn and_value(&self, value: &Node) -> Self {
        let mut scalars = Vec::new();
        collect_scalars(value, &mut scalars);
        self.and_possible_secrets(scalars)
    }

    /// These secrets, and every piece of a collector's URL and headers that could be a token.
    /// Many are plain words, so this is only for what the collector says.
    pub fn and_endpoint(&self, endpoint: &Endpoint) -> Self {
        self.and_possible_secrets(possible_tokens(endpoint))
    }

    /// Adds values that may be secrets, or just quantities and switches.
    fn and_possible_secrets(&self, values: Vec<String>) -> Self {
        let mut patterns = Vec::new();
        for text in values {
            if text == "true" || text == "false" {
                continue;
            }
            let is_ordinary = is_short_quantity(&text) && !self.secret_parameters.contains(&text);
            let scope = if is_ordinary { Scope::WholeWord } else { Scope::Anywhere };
            patterns.push(Pattern { text, scope });
        }
        self.and_patterns(patterns)
    }

    fn and_patterns(&self, added: impl IntoIterator<Item = Pattern>) -> Self {
        let mut patterns: BTreeSet<_> = self.masker.patterns().iter().cloned().collect();
        for pattern in added {
            if pattern.text.len() < MIN_SECRET_LENGTH {
                continue;
            }
            // Output is often JSON or quoted, where a secret appears escaped.
            patterns.insert(Pattern { text: json_escaped(&pattern.text), scope: pattern.scope });
            patterns.insert(pattern);
        }
        Self { masker: Arc::new(Masker::new(patterns)), secret_parameters: self.secret_parameters.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.masker.patterns().is_empty()
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.masker.mask(text)
    }

    pub fn mask_error(&self, mut error: Invalid) -> Invalid {
        error.message = self.mask(&error.message).into_owned();
        error
    }
}

fn collect_scalars(node: &Node, scalars: &mut Vec<String>) {
    match &node.content {
        Content::Null => {}
        Content::Text(text) | Content::Literal(text) => scalars.push(text.clone()),
        Content::List(items) => {
            for item in items {
                collect_scalars(item, scalars);
            }
        }
        Content::Map(entries) => {
            for (_, value) in entries {
                collect_scalars(value, scalars);
            }
        }
    }
}

/// The text as it stands between the quotes of a JSON string.
fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Whether this is a number, a duration or a size that other text may well contain.
fn is_short_quantity(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let significant_digits = digits.trim_matches('0').len();
    if digits.is_empty() || significant_digits >= UNMISTAKABLE_DIGITS {
        return false;
    }
    text.parse::<f64>().is_ok() || parse_duration(text).is_some() || parse_size(text).is_some()
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;

    use super::*;
    use crate::config::MASK;
    use crate::config::tests::load;

    /// The secrets of an application that has every shared value as a parameter.
    fn with_parameters(entries: &str) -> Secrets {
        let config = load(&format!("shared.all {{ {entries} }}"), &[]).unwrap();
        config.secrets.and_value(config.parameter("app", "all").unwrap())
    }

    #[test]
    fn passwords_headers_and_credentials_are_masked_wherever_they_appear() {
        let text = r#"
            kafka.sasl.jaas.config = "x.PlainLoginModule required username=\"ann\" password=\"pa\\\"ss\";"
            kafka.security.protocol = PLAINTEXT
            otlp.http = "http://bob:in-url@127.0.0.1:1""#;
        let secrets = load(text, &[("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")]).unwrap().secrets;
        assert_eq!(secrets.mask(r#"pa"ss, "pa\"ss", in-url, Bearer abc, ann"#), r#"***, "***", ***, ***, ann"#);
    }

    #[test]
    fn credentials_are_masked_in_every_form_that_they_take() {
        let text = r#"
            otlp.http = "http://svc:c2Vj%2FcmV0MQ==@127.0.0.1:1"
            otlp.headers = "authorization=Bearer t-1234,proxy-authorization=Basic YW5uOm9wZW4tc2VzYW1l,team=all orders""#;
        let secrets = load(text, &[]).unwrap().secrets;
        let sent = BASE64_STANDARD.encode("svc:c2Vj/cmV0MQ==");
        for form in ["c2Vj%2FcmV0MQ==", "c2Vj%2FcmV0MQ%3D%3D", "c2Vj/cmV0MQ==", &sent, "t-1234", "open-sesame"] {
            assert_eq!(secrets.mask(form), MASK);
        }
        assert_eq!(secrets.mask("orders"), "orders");
    }

    #[test]
    fn an_error_does_not_quote_a_secret() {
        for url in ["ftp://bob:in-url@host", "ftp://host/in-url", "http://bob:a/in-url@host", "host?key=in-url"] {
            assert!(!load(&format!("otlp.http = \"{url}\""), &[]).err().unwrap().contains("in-url"), "{url}");
        }
    }

    #[test]
    fn a_quantity_is_masked_only_where_it_stands_alone() {
        let secrets = with_parameters(r#"max = 2500, rate = "0.25", wait = 500ms, large = 1000000000, on = true"#);
        let whole = "125000 25001 a2500 order-2500 2500-b x_2500 1.2500 2500.5 -2500 10.25 1500ms 21000000000 true";
        assert_eq!(secrets.mask(whole), whole);
        assert_eq!(
            secrets.mask(r#"2500 [2500,0.25] "a\n2500" is 2500. 500ms"#),
            r#"*** [***,***] "a\n***" is ***. ***"#
        );
    }

    #[test]
    fn a_real_secret_is_masked_inside_a_word_even_if_it_is_a_number() {
        let secrets = with_parameters("a = s3cret, b = 48151623, apiKey = 4711");
        assert_eq!(secrets.mask("xs3cretx 1481516231 x4711x"), "x***x 1***1 x***x");
    }

    #[test]
    fn a_number_changes_only_if_it_is_the_parameter() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let parameter = random.u32(1000..10_000_000).to_string();
            let secrets = with_parameters(&format!("max = {parameter}"));
            for _ in 0..20 {
                let before = random.choice(["", "1", "90", "0.", "-"]).unwrap();
                let number = format!("{before}{parameter}{}", random.choice(["", "0", "75", "e3"]).unwrap());
                let expected = if number == parameter { MASK } else { &number };
                assert_eq!(secrets.mask(&format!("[{number},{number}]")), format!("[{expected},{expected}]"));
            }
        }
    }
}
