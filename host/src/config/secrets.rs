//! Text that must not appear in any output.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Variables, kafka, otlp};
use crate::document::{Content, Invalid, Node};

pub const MASK: &str = "***";

/// A shorter value would blot out ordinary text, and so give itself away.
const SHORTEST: usize = 4;

/// Longest first, so that a secret that holds another is masked whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub(super) fn in_config(root: &Node, variables: &Variables) -> Self {
        let mut found = Vec::new();
        for (path, node) in root.leaves() {
            let Ok(text) = node.text() else { continue };
            found.extend(url_credentials(text));
            if is_secret(&path) {
                found.push(text.to_owned());
                found.extend(kafka::jaas_option(text, "password"));
            }
        }
        for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("OTEL_EXPORTER_OTLP_")) {
            found.extend(url_credentials(value));
            if name.ends_with("_HEADERS") {
                found.push(value.clone());
                found.extend(otlp::pairs(value).into_iter().flatten().map(|(_, value)| value));
            }
        }
        Self::default().and(found)
    }

    /// These and every scalar in `value`.
    pub fn and_value(&self, value: &Node) -> Self {
        match &value.content {
            Content::Null => self.clone(),
            Content::Text(text) | Content::Literal(text) => self.and([text.clone()]),
            Content::List(items) => items.iter().fold(self.clone(), |all, item| all.and_value(item)),
            Content::Map(entries) => entries.iter().fold(self.clone(), |all, (_, item)| all.and_value(item)),
        }
    }

    fn and(&self, more: impl IntoIterator<Item = String>) -> Self {
        // Output is often JSON or quoted, where a secret appears escaped.
        let forms = more.into_iter().filter(|secret| secret.len() >= SHORTEST).flat_map(|secret| {
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            [quoted[1..quoted.len() - 1].to_owned(), secret]
        });
        let mut all: Vec<_> = self.0.iter().cloned().chain(forms).collect();
        all.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        all.dedup();
        Self(all.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.iter().fold(
            text.into(),
            |text, secret| if text.contains(secret) { text.replace(secret, MASK).into() } else { text },
        )
    }

    pub fn mask_error(&self, error: Invalid) -> Invalid {
        Invalid { message: self.mask(&error.message).into_owned(), ..error }
    }
}

/// Whether an entry's value is a secret of the host, whatever it looks like.
fn is_secret(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let is_own = !["shared.", "applications.", "log."].iter().any(|scope| path.starts_with(scope));
    let endings = ["password", "secret", "token", ".key", "key.pem", "jaas.config", "passphrase", "oauthbearer.config"];
    is_own && (path.starts_with("otlp.headers") || endings.iter().any(|ending| path.ends_with(ending)))
}

/// Whether to leave an entry's value out where the config is shown.
pub(super) fn is_hidden(path: &str) -> bool {
    is_secret(path) || path.starts_with("shared.") || path.starts_with("applications.")
}

fn url_credentials(text: &str) -> Vec<String> {
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let Some((credentials, _)) = authority.and_then(|authority| authority.rsplit_once('@')) else { return Vec::new() };
    [Some(credentials), credentials.split_once(':').map(|(_, password)| password)]
        .into_iter()
        .flatten()
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::config::tests::load;

    #[test]
    fn passwords_headers_and_credentials_are_masked_wherever_they_appear() {
        let text = r#"
            kafka.sasl.jaas.config = "x.PlainLoginModule required username=\"ann\" password=\"pa\\\"ss\";"
            otlp.http = "http://bob:in-url@127.0.0.1:1""#;
        let secrets = load(text, &[("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")]).unwrap().secrets;
        assert_eq!(secrets.mask(r#"pa"ss, "pa\"ss", in-url, Bearer abc, ann"#), r#"***, "***", ***, ***, ann"#);
    }

    #[test]
    fn an_error_does_not_quote_a_secret() {
        assert!(!load(r#"otlp.http = "ftp://bob:in-url@host""#, &[]).err().unwrap().contains("in-url"));
    }
}
