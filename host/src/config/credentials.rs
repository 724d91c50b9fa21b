//! Finds the values in a config, in the variables and in a collector's address that must not be shown.
//!
//! A credential is listed in every form that it takes on its way, since an error may quote any of them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::endpoint::Endpoint;
use super::jaas;
use super::variables::{Variables, parse_pair};
use crate::document::Node;

/// An entry of the host whose path ends in one of these is a secret.
const SECRET_ENTRY_ENDINGS: &[&str] =
    &["password", "secret", "token", ".key", "key.pem", "jaas.config", "passphrase", "oauthbearer.config", "user.info"];
/// The same for an option in a JAAS string.
const SECRET_OPTION_ENDINGS: &[&str] = &["password", "secret", "token", "secretaccesskey", ".key", "assertion"];
/// The variables that hold a credential for AWS.
const SECRET_VARIABLES: [&str; 3] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"];
/// A parameter whose path ends in one of these is a secret, even if its value is a short number.
const SECRET_PARAMETER_ENDINGS: &[&str] = &["password", "passphrase", "secret", "token", "key", "pin"];

/// The values in a config and in the variables that are secret, or may be.
#[derive(Default)]
pub struct SensitiveValues {
    /// Passwords, tokens and keys.
    pub credentials: Vec<String>,
    /// The values of the headers for collectors, which may also be plain quantities and switches.
    pub headers: Vec<String>,
    /// The values of the parameters that are named as secrets are.
    pub secret_parameters: Vec<String>,
}

impl SensitiveValues {
    pub fn find(root: &Node, variables: &Variables) -> Self {
        let mut found = Self::default();
        for (path, node) in root.leaves() {
            if let Ok(text) = node.text() {
                found.add_entry(&path, text);
            }
            if within_team(&path) == "kafka.schema.registry.url" {
                found.add_url_list(node);
            }
        }
        for (name, value) in variables {
            if name.starts_with("OTEL_EXPORTER_OTLP_") {
                found.add_exporter_variable(name, value);
            } else if SECRET_VARIABLES.contains(&name.as_str()) {
                found.credentials.push(value.clone());
            }
        }
        found
    }

    fn add_entry(&mut self, path: &str, text: &str) {
        self.credentials.extend(url_credentials(text));
        if path == "otlp.headers" {
            self.headers.extend(header_list_values(text));
        } else if let Some(name) = path.strip_prefix("otlp.headers.") {
            self.headers.extend(header_values(name, text));
        } else if is_host_secret(path) {
            self.add_host_secret(path, text);
        } else if is_parameter(path) && ends_in_any(path, SECRET_PARAMETER_ENDINGS) {
            self.secret_parameters.push(text.to_owned());
        }
    }

    fn add_host_secret(&mut self, path: &str, text: &str) {
        // It is sent without the white space around it.
        self.credentials.extend([text, text.trim()].map(str::to_owned));
        let secret_options = jaas::options(text).filter(|(name, _)| ends_in_any(name, SECRET_OPTION_ENDINGS));
        self.credentials.extend(secret_options.map(|(_, value)| value));
        if path.ends_with("user.info") {
            self.credentials.extend(with_password(text.trim()));
            self.credentials.push(BASE64_STANDARD.encode(text.trim()));
        }
    }

    /// Takes a list, or text with commas.
    fn add_url_list(&mut self, node: &Node) {
        let items = node.list().unwrap_or(std::slice::from_ref(node));
        for url in items.iter().filter_map(|item| item.text().ok()).flat_map(|text| text.split(',')) {
            self.credentials.extend(url_credentials(url));
        }
    }

    fn add_exporter_variable(&mut self, name: &str, value: &str) {
        self.credentials.extend(url_credentials(value));
        if name.ends_with("_HEADERS") {
            self.headers.extend(header_list_values(value));
        }
    }
}

/// Every piece of a collector's URL and headers that could be a token.
pub fn possible_tokens(endpoint: &Endpoint) -> Vec<String> {
    let url = &endpoint.url;
    let mut url_pieces = vec![url.username()];
    for segment in url.path().split('/') {
        let names_signal = matches!(segment, "metrics" | "logs" | "traces");
        if !names_signal {
            url_pieces.push(segment);
        }
    }
    for item in url.query().unwrap_or_default().split('&') {
        match item.split_once('=') {
            Some((_, value)) => url_pieces.push(value),
            None => url_pieces.push(item),
        }
    }

    let mut tokens = Vec::new();
    for piece in url_pieces {
        tokens.push(piece.to_owned());
        tokens.push(percent_decoded(piece));
    }
    // A server that reads the query as a form also takes `+` for a space.
    tokens.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    for value in endpoint.headers.values().filter_map(|value| value.to_str().ok()) {
        tokens.extend(value.split([' ', ',', ';', ':', '=', '"']).map(str::to_owned));
    }
    tokens
}

/// Whether to leave an entry's value out where the config is shown.
pub fn is_hidden(path: &str) -> bool {
    is_host_secret(path) || is_parameter(path)
}

/// Whether manifests can read the entry with `config:`.
fn is_parameter(path: &str) -> bool {
    within_team(path).starts_with("shared.") || path.starts_with("applications.")
}

/// The path of a team's entry from that team on. Any other path stays as it is.
fn within_team(path: &str) -> &str {
    path.strip_prefix("teams.").and_then(|rest| rest.split_once('.')).map_or(path, |(_team, below)| below)
}

/// Whether an entry's value is a secret of the host, whatever it looks like.
fn is_host_secret(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    // Users choose the names of parameters and loggers.
    if is_parameter(&path) || path.starts_with("log.") {
        return false;
    }
    path.starts_with("otlp.headers") || ends_in_any(&path, SECRET_ENTRY_ENDINGS)
}

/// The case of `path` does not matter.
fn ends_in_any(path: &str, endings: &[&str]) -> bool {
    let path = path.to_ascii_lowercase();
    endings.iter().any(|ending| path.ends_with(ending))
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The user and password in a URL: as they are written, parsed, decoded, and sent in a header.
fn url_credentials(text: &str) -> Vec<String> {
    let Some(written) = user_info(text) else { return Vec::new() };
    let mut found = with_password(written);
    found.extend(with_password(&percent_decoded(written)));
    if let Ok(url) = Url::parse(text.trim()) {
        let parsed = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        found.push(BASE64_STANDARD.encode(percent_decoded(&parsed)));
        found.extend(with_password(parsed.trim_end_matches(':')));
    }
    found
}

/// What stands between `://` and `@`, also in text that does not parse as a URL.
fn user_info(text: &str) -> Option<&str> {
    let (_, after_scheme) = text.split_once("://")?;
    let authority = after_scheme.split('/').next()?;
    let (user_info, _) = authority.rsplit_once('@')?;
    Some(user_info)
}

/// Gives `user:password`, and the password alone.
fn with_password(credentials: &str) -> Vec<String> {
    let mut found = vec![credentials.to_owned()];
    if let Some((_, password)) = credentials.split_once(':') {
        found.push(password.to_owned());
    }
    found
}

/// As [`header_values`] for each header of `name=value,name=value`, and the whole list too.
fn header_list_values(list: &str) -> Vec<String> {
    let mut found = vec![list.to_owned()];
    for (name, value) in list.split(',').filter_map(parse_pair) {
        found.extend(header_values(&name, &value));
    }
    found
}

/// A header's value, and the credentials in it without their scheme.
fn header_values(name: &str, value: &str) -> Vec<String> {
    let mut found = vec![value.to_owned()];
    let Some((scheme, token)) = value.trim().split_once(' ') else { return found };
    let scheme = scheme.to_ascii_lowercase();
    let token = token.trim();

    if name.to_ascii_lowercase().contains("auth") || scheme == "bearer" || scheme == "basic" {
        found.push(token.to_owned());
    }
    if scheme == "basic"
        && let Ok(credentials) = BASE64_STANDARD.decode(token)
    {
        found.extend(with_password(&String::from_utf8_lossy(&credentials)));
    }
    found
}
