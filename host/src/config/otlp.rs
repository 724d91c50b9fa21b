//! Where each signal goes, from `otlp.*` and then the standard `OTEL_*` variables.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{Variables, variable};
use crate::document::{Content, Fields, Invalid, Location, Node, Result};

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

const PROTOCOLS: &[(&str, Protocol)] =
    &[("grpc", Protocol::Grpc), ("http/protobuf", Protocol::HttpProtobuf), ("http/json", Protocol::HttpJson)];
const COMPRESSIONS: &[(&str, bool)] = &[("gzip", true), ("none", false)];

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
    /// For one request. With none, it may take any time.
    pub timeout: Option<Duration>,
    /// These three are PEM.
    pub certificate: Option<Vec<u8>>,
    pub client_certificate: Option<Vec<u8>>,
    pub client_key: Option<Vec<u8>>,
}

impl Endpoint {
    /// The scheme, host and port. Any other part of the URL may hold a token.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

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
            timeout: Some(Duration::from_secs(10)),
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
    pub(super) fn read(fields: &Fields, variables: &Variables, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let sources = Sources { fields, variables, warnings: RefCell::default() };
        let interval = (fields.optional("metricsInterval", Node::positive_duration)?)
            .or_else(|| sources.lenient("OTEL_METRIC_EXPORT_INTERVAL", Node::positive_duration));
        let resource = sources.lenient("OTEL_RESOURCE_ATTRIBUTES", |node| node.parsed("name=value,name=value", pairs));
        let settings = Self {
            metrics: sources.endpoint("metrics")?,
            logs: sources.endpoint("logs")?,
            spans: sources.endpoint("traces")?,
            metrics_interval: interval.unwrap_or(Duration::from_secs(60)),
            resource: resource.unwrap_or_default(),
        };
        warnings.extend(sources.warnings.into_inner());
        Ok(settings)
    }
}

struct Sources<'a> {
    fields: &'a Fields<'a>,
    variables: &'a Variables,
    warnings: RefCell<Vec<Invalid>>,
}

impl Sources<'_> {
    fn variable(&self, name: &str) -> Option<Node> {
        let content = Content::Text(variable(self.variables, name)?.to_owned());
        Some(Node { content, at: Location::whole(format!("the variable {name}")) })
    }

    /// As OpenTelemetry's specification asks, a bad value gets a warning and counts as unset.
    fn lenient<T>(&self, name: &str, read: impl Fn(&Node) -> Result<T>) -> Option<T> {
        let warn = |error: &Invalid| {
            let mut warnings = self.warnings.borrow_mut();
            if warnings.iter().all(|warning| warning.at != error.at) {
                warnings.push(error.at.invalid(format_args!("{}, so it is ignored", error.message)));
            }
        };
        read(&self.variable(name)?).inspect_err(warn).ok()
    }

    /// As [`lenient`](Self::lenient), for a signal's own variable and then the general one.
    fn of_signal<T>(&self, signal: &str, name: &str, read: impl Fn(&Node) -> Result<T>) -> Option<T> {
        self.lenient(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), &read)
            .or_else(|| self.lenient(&format!("OTEL_EXPORTER_OTLP_{name}"), &read))
    }

    fn is_off(&self, signal: &str) -> bool {
        let exporter = variable(self.variables, &format!("OTEL_{signal}_EXPORTER"));
        self.lenient("OTEL_SDK_DISABLED", truth) == Some(true)
            || exporter.is_some_and(|given| given.eq_ignore_ascii_case("none"))
    }

    fn endpoint(&self, signal: &str) -> Result<Option<Endpoint>> {
        let upper = signal.to_ascii_uppercase();
        if self.is_off(&upper) {
            return Ok(None);
        }
        // These are not lenient: without an address, a header or a certificate, telemetry would go astray.
        let own = |name: &str| self.variable(&format!("OTEL_EXPORTER_OTLP_{upper}_{name}"));
        let standard = |name: &str| own(name).or_else(|| self.variable(&format!("OTEL_EXPORTER_OTLP_{name}")));
        let setting = |entry: &str, name: &str| self.fields.node(entry).cloned().or_else(|| standard(name));

        let asked =
            self.of_signal(&upper, "PROTOCOL", |node| in_any_case(node, PROTOCOLS)).unwrap_or(Protocol::HttpProtobuf);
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
        let insecure = self.of_signal(&upper, "INSECURE", truth).unwrap_or(false);
        let url = address.text().ok().and_then(|text| match protocol {
            Protocol::Grpc if !text.contains("://") => {
                parse_url(&format!("{}://{text}", if insecure { "http" } else { "https" }))
            }
            _ => parse_url(text),
        });
        let mut url = url.ok_or_else(|| {
            address
                .invalid("expected a URL such as http://localhost:4318; this one is not quoted, as it may hold a token")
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
            gzip: (self.fields.optional("compression", |node| node.one_of(COMPRESSIONS))?)
                .or_else(|| self.of_signal(&upper, "COMPRESSION", |node| in_any_case(node, COMPRESSIONS)))
                .unwrap_or(false),
            timeout: (self.fields.optional("timeout", Node::positive_duration)?)
                .or_else(|| self.of_signal(&upper, "TIMEOUT", Node::duration))
                .map_or(defaults.timeout, |given| (!given.is_zero()).then_some(given)),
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

fn in_any_case<T: Copy>(node: &Node, choices: &[(&str, T)]) -> Result<T> {
    Node { content: Content::Text(node.text()?.to_ascii_lowercase()), at: node.at.clone() }.one_of(choices)
}

fn truth(node: &Node) -> Result<bool> {
    in_any_case(node, &[("true", true), ("false", false)])
}

/// As [`Endpoint::origin`], of an address as it is written.
pub(super) fn origin(address: &str) -> Option<String> {
    parse_url(address).map(|url| url.origin().ascii_serialization())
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
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    text.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect()
}

pub(super) fn pair(item: &str) -> Option<(String, String)> {
    let (name, value) = item.split_once('=')?;
    Some((name.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8().ok()?.into_owned()))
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

    #[test]
    fn a_variable_may_have_any_case_and_a_timeout_of_zero_is_no_limit() {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "all:1"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "GRPC"),
            ("OTEL_EXPORTER_OTLP_INSECURE", "True"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ];
        let config = load("", &variables).unwrap();
        let logs = config.otlp.logs.unwrap();
        assert_eq!(
            (logs.url.as_str(), logs.protocol, logs.gzip, logs.timeout),
            ("http://all:1/", Protocol::Grpc, true, None)
        );
        assert!(config.warnings.is_empty());
    }

    #[test]
    fn a_bad_variable_gets_one_warning_and_counts_as_unset() {
        let bad = [
            ("OTEL_METRIC_EXPORT_INTERVAL", "0"),
            ("OTEL_RESOURCE_ATTRIBUTES", "a=1,b"),
            ("OTEL_SDK_DISABLED", "1"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "-1"),
            ("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "udp"),
        ];
        let good = [("OTEL_EXPORTER_OTLP_ENDPOINT", "http://all:1"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")];
        let config = load("", &[&bad[..], &good].concat()).unwrap();
        let warned: Vec<_> = config.warnings.iter().map(|warning| warning.at.to_string()).collect();
        assert_eq!(warned, bad.map(|(name, _)| format!("the variable {name}")));
        let logs = config.otlp.logs.unwrap();
        assert_eq!(
            (logs.protocol, logs.gzip, logs.timeout),
            (Protocol::HttpJson, false, Some(Duration::from_secs(10)))
        );
        assert_eq!((config.otlp.metrics_interval, config.otlp.resource), (Duration::from_secs(60), Vec::new()));
    }
}
