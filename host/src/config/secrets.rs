//! Text that must not appear in any output.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::masker::{Masker, Pattern, Scope};
use super::{Endpoint, Variables, kafka, otlp};
use crate::document::{Content, Invalid, Node, parse_duration, parse_size};

/// A shorter value would blot out ordinary text, and so give itself away.
const SHORTEST: usize = 4;
/// A number with this many significant digits does not turn up inside another by chance.
const UNMISTAKABLE_DIGITS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    masker: Arc<Masker>,
    /// Parameters whose entries are named as secrets are. They are masked only for an application that has them.
    named: Arc<[String]>,
}

impl Secrets {
    pub(super) fn in_config(root: &Node, variables: &Variables) -> Self {
        let (mut credentials, mut headers, mut named) = (Vec::new(), Vec::new(), Vec::new());
        for (path, node) in root.leaves() {
            let Ok(text) = node.text() else { continue };
            credentials.extend(url_credentials(text));
            if path == "otlp.headers" {
                headers.extend(header_list_values(text));
            } else if let Some(name) = path.strip_prefix("otlp.headers.") {
                headers.extend(header_values(name, text));
            } else if is_secret(&path) {
                credentials.push(text.to_owned());
                credentials.extend(kafka::jaas_option(text, "password"));
            } else if is_parameter(&path) && is_named_as_secret(&path) {
                named.push(text.to_owned());
            }
        }
        for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("OTEL_EXPORTER_OTLP_")) {
            credentials.extend(url_credentials(value));
            if name.ends_with("_HEADERS") {
                headers.extend(header_list_values(value));
            }
        }
        let secrets = Self { named: named.into(), ..Self::default() };
        secrets.and(credentials.into_iter().map(|text| (text, Scope::Anywhere))).and_settings(headers)
    }

    /// These and every text and number in `value`.
    pub fn and_value(&self, value: &Node) -> Self {
        match &value.content {
            Content::Null => self.clone(),
            Content::Text(text) | Content::Literal(text) => self.and_settings([text.clone()]),
            Content::List(items) => items.iter().fold(self.clone(), |all, item| all.and_value(item)),
            Content::Map(entries) => entries.iter().fold(self.clone(), |all, (_, item)| all.and_value(item)),
        }
    }

    /// These and every piece of a collector's URL and headers that could be a token.
    /// Many are plain words, so this is only for what the collector says.
    pub fn and_endpoint(&self, endpoint: &Endpoint) -> Self {
        let url = &endpoint.url;
        let is_otlp_s = |segment: &&str| matches!(*segment, "metrics" | "logs" | "traces");
        let segments = url.path().split('/').filter(|segment| !is_otlp_s(segment));
        let items = url.query().unwrap_or_default().split('&');
        let values = items.map(|item| item.split_once('=').map_or(item, |(_, value)| value));
        let in_url = segments.chain(values).chain([url.username()]).flat_map(|piece| [piece.into(), decoded(piece)]);
        let in_form = url.query_pairs().map(|(_, value)| value.into_owned());
        let headers = endpoint.headers.values().filter_map(|value| value.to_str().ok());
        let in_headers = headers.flat_map(|value| value.split([' ', ',', ';', ':', '=', '"'])).map(str::to_owned);
        self.and_settings(in_url.chain(in_form).chain(in_headers))
    }

    /// Adds values that may be secrets, or just quantities and switches.
    fn and_settings(&self, values: impl IntoIterator<Item = String>) -> Self {
        let is_switch = |text: &str| matches!(text, "true" | "false");
        self.and(values.into_iter().filter(|text| !is_switch(text)).map(|text| {
            let is_common = is_short_quantity(&text) && !self.named.contains(&text);
            (text, if is_common { Scope::WholeWord } else { Scope::Anywhere })
        }))
    }

    fn and(&self, more: impl IntoIterator<Item = (String, Scope)>) -> Self {
        // Output is often JSON or quoted, where a secret appears escaped.
        let forms = more.into_iter().filter(|(secret, _)| secret.len() >= SHORTEST).flat_map(|(secret, masked)| {
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            [(quoted[1..quoted.len() - 1].to_owned(), masked), (secret, masked)]
        });
        let added = forms.map(|(text, scope)| Pattern { text, scope });
        let patterns = self.masker.patterns().iter().cloned().chain(added).collect();
        Self { masker: Arc::new(Masker::new(patterns)), named: self.named.clone() }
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

/// A number, a duration or a size that other text may well contain.
fn is_short_quantity(text: &str) -> bool {
    let digits: String = text.matches(|character: char| character.is_ascii_digit()).collect();
    let is_quantity = || text.parse::<f64>().is_ok() || parse_duration(text).is_some() || parse_size(text).is_some();
    !digits.is_empty() && digits.trim_matches('0').len() < UNMISTAKABLE_DIGITS && is_quantity()
}

fn is_parameter(path: &str) -> bool {
    path.starts_with("shared.") || path.starts_with("applications.")
}

fn is_named_as_secret(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    ["password", "passphrase", "secret", "token", "key", "pin"].iter().any(|ending| path.ends_with(ending))
}

/// Whether an entry's value is a secret of the host, whatever it looks like.
fn is_secret(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let is_own = !is_parameter(&path) && !path.starts_with("log.");
    let endings = ["password", "secret", "token", ".key", "key.pem", "jaas.config", "passphrase", "oauthbearer.config"];
    is_own && (path.starts_with("otlp.headers") || endings.iter().any(|ending| path.ends_with(ending)))
}

/// Whether to leave an entry's value out where the config is shown.
pub(super) fn is_hidden(path: &str) -> bool {
    is_secret(path) || is_parameter(path)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The user and password in a URL: as they are written, parsed, decoded, and sent in a header.
fn url_credentials(text: &str) -> Vec<String> {
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let Some((written, _)) = authority.and_then(|authority| authority.rsplit_once('@')) else { return Vec::new() };
    let mut found = with_password(written);
    found.extend(with_password(&decoded(written)));
    if let Ok(url) = Url::parse(text.trim()) {
        let parsed = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        found.push(BASE64_STANDARD.encode(decoded(&parsed)));
        found.extend(with_password(parsed.trim_end_matches(':')));
    }
    found
}

/// `user:password`, and the password alone.
fn with_password(credentials: &str) -> Vec<String> {
    let password = credentials.split_once(':').map(|(_, password)| password);
    [credentials].into_iter().chain(password).map(str::to_owned).collect()
}

/// For `name=value,name=value`.
fn header_list_values(list: &str) -> Vec<String> {
    let each = list.split(',').filter_map(otlp::pair).flat_map(|(name, value)| header_values(&name, &value));
    each.chain([list.to_owned()]).collect()
}

/// A header's value, and the credentials in it without their scheme.
fn header_values(name: &str, value: &str) -> Vec<String> {
    let mut found = vec![value.to_owned()];
    let Some((scheme, token)) = value.trim().split_once(' ') else { return found };
    let (scheme, token) = (scheme.to_ascii_lowercase(), token.trim());
    if name.to_ascii_lowercase().contains("auth") || matches!(scheme.as_str(), "bearer" | "basic") {
        found.push(token.to_owned());
    }
    if let (Ok(credentials), "basic") = (BASE64_STANDARD.decode(token), scheme.as_str()) {
        found.extend(with_password(&String::from_utf8_lossy(&credentials)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::MASK;
    use crate::config::tests::load;

    /// Those of an application that has every shared value as a parameter.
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
