//! Where each signal goes, from `otlp.*` and then the standard `OTEL_*` variables.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{Variables, variable};
use crate::document::{Content, Fields, Location, Node, Result};

pub(super) const ENTRIES: &[&str] = &[
    "certificate",
    "clientCertificate",
    "clientKey",
    "compression",
    "grpc",
    "headers",
    "http",
    "metricsInterval",
    "timeout",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Grpc,
    HttpProtobuf,
    HttpJson,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Over HTTP, with the signal's path.
    pub url: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub gzip: bool,
    pub timeout: Duration,
    /// These three are PEM.
    pub certificate: Option<Vec<u8>>,
    pub client_certificate: Option<Vec<u8>>,
    pub client_key: Option<Vec<u8>>,
}

impl Endpoint {
    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    }

    /// Protobuf over plain HTTP.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            protocol: Protocol::HttpProtobuf,
            headers: HeaderMap::new(),
            gzip: false,
            timeout: Duration::from_secs(10),
            certificate: None,
            client_certificate: None,
            client_key: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct OtlpSettings {
    pub metrics: Option<Endpoint>,
    pub logs: Option<Endpoint>,
    pub spans: Option<Endpoint>,
    pub metrics_interval: Duration,
    pub resource: Vec<(String, String)>,
}

impl OtlpSettings {
    pub(super) fn read(fields: &Fields, variables: &Variables) -> Result<Self> {
        let sources = Sources { fields, variables };
        let interval =
            fields.node("metricsInterval").cloned().or_else(|| sources.variable("OTEL_METRIC_EXPORT_INTERVAL"));
        let resource =
            sources.variable("OTEL_RESOURCE_ATTRIBUTES").map(|node| node.parsed("name=value,name=value", pairs));
        Ok(Self {
            metrics: sources.endpoint("metrics")?,
            logs: sources.endpoint("logs")?,
            spans: sources.endpoint("traces")?,
            metrics_interval: interval.map_or(Ok(Duration::from_secs(60)), |node| node.positive_duration())?,
            resource: resource.transpose()?.unwrap_or_default(),
        })
    }
}

struct Sources<'a> {
    fields: &'a Fields<'a>,
    variables: &'a Variables,
}

impl Sources<'_> {
    fn variable(&self, name: &str) -> Option<Node> {
        let content = Content::Text(variable(self.variables, name)?.to_owned());
        Some(Node { content, at: Location::whole(format!("the variable {name}")) })
    }

    fn says(&self, name: &str, value: &str) -> bool {
        variable(self.variables, name).is_some_and(|given| given.eq_ignore_ascii_case(value))
    }

    fn endpoint(&self, signal: &str) -> Result<Option<Endpoint>> {
        let upper = signal.to_ascii_uppercase();
        if self.says("OTEL_SDK_DISABLED", "true") || self.says(&format!("OTEL_{upper}_EXPORTER"), "none") {
            return Ok(None);
        }
        let own = |name: &str| self.variable(&format!("OTEL_EXPORTER_OTLP_{upper}_{name}"));
        let standard = |name: &str| own(name).or_else(|| self.variable(&format!("OTEL_EXPORTER_OTLP_{name}")));
        let setting = |entry: &str, name: &str| self.fields.node(entry).cloned().or_else(|| standard(name));

        let protocols =
            [("grpc", Protocol::Grpc), ("http/protobuf", Protocol::HttpProtobuf), ("http/json", Protocol::HttpJson)];
        let asked = standard("PROTOCOL").map_or(Ok(Protocol::HttpProtobuf), |node| node.one_of(&protocols))?;
        let (address, protocol, is_base) = match (self.fields.node("grpc"), self.fields.node("http")) {
            (Some(grpc), _) if signal != "traces" => (grpc.clone(), Protocol::Grpc, true),
            (_, Some(http)) => {
                (http.clone(), if asked == Protocol::Grpc { Protocol::HttpProtobuf } else { asked }, true)
            }
            _ => match standard("ENDPOINT") {
                Some(address) => (address, asked, own("ENDPOINT").is_none()),
                None => return Ok(None),
            },
        };
        let insecure =
            standard("INSECURE").is_some_and(|node| node.text().is_ok_and(|text| text.eq_ignore_ascii_case("true")));
        let mut url = address.parsed("a URL such as http://localhost:4318", |text| match protocol {
            Protocol::Grpc if !text.contains("://") => {
                parse_url(&format!("{}://{text}", if insecure { "http" } else { "https" }))
            }
            _ => parse_url(text),
        })?;
        if is_base && protocol != Protocol::Grpc {
            url.set_path(&format!("{}/v1/{signal}", url.path().trim_end_matches('/')));
        }

        let pem = |entry, name| setting(entry, name).map(|node| read_pem(&node)).transpose();
        let defaults = Endpoint::new(url);
        let endpoint = Endpoint {
            protocol,
            headers: [standard("HEADERS"), self.fields.node("headers").cloned()]
                .iter()
                .flatten()
                .try_fold(HeaderMap::new(), add_headers)?,
            gzip: setting("compression", "COMPRESSION")
                .map_or(Ok(false), |node| node.one_of(&[("gzip", true), ("none", false)]))?,
            timeout: setting("timeout", "TIMEOUT").map_or(Ok(defaults.timeout), |node| node.positive_duration())?,
            certificate: pem("certificate", "CERTIFICATE")?,
            client_certificate: pem("clientCertificate", "CLIENT_CERTIFICATE")?,
            client_key: pem("clientKey", "CLIENT_KEY")?,
            ..defaults
        };
        if endpoint.client_certificate.is_some() != endpoint.client_key.is_some() {
            return Err(address.invalid("a client certificate and a client key go together; give both or neither"));
        }
        Ok(Some(endpoint))
    }
}

fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}

fn read_pem(node: &Node) -> Result<Vec<u8>> {
    let path = PathBuf::from(node.text()?);
    let pem =
        std::fs::read(&path).map_err(|error| node.invalid(format_args!("cannot read {}: {error}", path.display())))?;
    match memchr::memmem::find(&pem, b"-----BEGIN ") {
        Some(_) => Ok(pem),
        None => Err(node.invalid(format_args!("{} is not a PEM file", path.display()))),
    }
}

/// Adds headers that are given as an object, or as text in the variables' form.
fn add_headers(mut headers: HeaderMap, node: &Node) -> Result<HeaderMap> {
    let given = match node.text() {
        Ok(_) => node.parsed("name=value,name=value", pairs)?,
        Err(_) => node.leaves().into_iter().map(|(name, value)| Ok((name, value.string()?))).collect::<Result<_>>()?,
    };
    for (name, value) in given {
        match HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok()) {
            Some((name, value)) => headers.insert(name, value),
            None => {
                return Err(node.invalid(format_args!("the header {name:?} has a character that HTTP does not allow")));
            }
        };
    }
    Ok(headers)
}

/// Reads `name=value,name=value` with percent-encoded values.
pub(super) fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let pair = |item: &str| {
        let (name, value) = item.split_once('=')?;
        Some((name.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8().ok()?.into_owned()))
    };
    text.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::load;

    /// Metrics, logs and spans.
    fn destinations(text: &str, variables: &[(&str, &str)]) -> [String; 3] {
        let otlp = load(text, variables).unwrap().otlp;
        [otlp.metrics, otlp.logs, otlp.spans]
            .map(|to| to.map(|to| format!("{:?} {}", to.protocol, to.url)).unwrap_or_default())
    }

    #[test]
    fn grpc_takes_metrics_and_logs_and_http_takes_the_rest() {
        let (grpc, http) = ("otlp.grpc = \"http://g:1\"\n", "otlp.http = \"http://h:2/base/\"\n");
        assert_eq!(destinations("", &[]), ["", "", ""]);
        assert_eq!(destinations(grpc, &[]), ["Grpc http://g:1/", "Grpc http://g:1/", ""]);
        assert_eq!(
            destinations(&[grpc, http].concat(), &[])[1..],
            ["Grpc http://g:1/", "HttpProtobuf http://h:2/base/v1/traces"]
        );
        assert_eq!(destinations(http, &[])[0], "HttpProtobuf http://h:2/base/v1/metrics");
        assert_eq!(destinations(http, &[("OTEL_SDK_DISABLED", "TRUE")]), ["", "", ""]);
    }

    #[test]
    fn a_signals_own_variable_wins_over_the_general_one_and_the_config_over_both() {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://all:1"),
            ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "http://logs:2/here"),
            ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_HEADERS", "a=1%2C2, b=2"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "1500"),
        ];
        let expected =
            ["HttpProtobuf http://all:1/v1/metrics", "HttpProtobuf http://logs:2/here", "Grpc http://all:1/"];
        assert_eq!(destinations("", &variables), expected);
        let otlp = load("otlp { http = \"http://file:3\", headers.b = 3 }", &variables).unwrap().otlp;
        let logs = otlp.logs.unwrap();
        assert_eq!(logs.url.as_str(), "http://file:3/v1/logs");
        assert_eq!([&logs.headers["a"], &logs.headers["b"]], ["1,2", "3"]);
        assert_eq!(otlp.metrics_interval, Duration::from_millis(1500));
    }
}
