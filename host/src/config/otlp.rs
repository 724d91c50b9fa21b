//! Where each signal goes, from `otlp.*` and then the standard `OTEL_*` variables.

use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::endpoint::{DEFAULT_TIMEOUT, Endpoint, Protocol, parse_url};
use super::variables::{self, Variables};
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

const DEFAULT_METRICS_INTERVAL: Duration = Duration::from_secs(60);

const PROTOCOLS: &[(&str, Protocol)] =
    &[("grpc", Protocol::Grpc), ("http/protobuf", Protocol::HttpProtobuf), ("http/json", Protocol::HttpJson)];
/// Each name, with whether it means gzip.
const COMPRESSIONS: &[(&str, bool)] = &[("gzip", true), ("none", false)];

/// What is exported over OTLP, and to where. A signal with no endpoint is not exported.
#[derive(Clone, Debug)]
pub struct OtlpSettings {
    pub metrics: Option<Endpoint>,
    pub logs: Option<Endpoint>,
    pub spans: Option<Endpoint>,
    pub metrics_interval: Duration,
    /// The names and values of further resource attributes.
    pub resource: Vec<(String, String)>,
}

impl OtlpSettings {
    pub(super) fn read(fields: &Fields, variables: &Variables, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let mut reader = Reader { fields, variables, warnings: Vec::new() };
        let metrics_interval = reader.metrics_interval()?;
        let resource = reader.lenient_variable("OTEL_RESOURCE_ATTRIBUTES", pairs).unwrap_or_default();
        let settings = Self {
            metrics: reader.endpoint(Signal::Metrics)?,
            logs: reader.endpoint(Signal::Logs)?,
            spans: reader.endpoint(Signal::Traces)?,
            metrics_interval,
            resource,
        };
        warnings.extend(reader.warnings);
        Ok(settings)
    }
}

/// A kind of telemetry.
#[derive(Clone, Copy, PartialEq)]
enum Signal {
    Metrics,
    Logs,
    Traces,
}

impl Signal {
    /// Its name in the path of a URL.
    fn name(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Logs => "logs",
            Self::Traces => "traces",
        }
    }

    /// The variable that gives a setting for this signal alone.
    fn variable(self, setting: &str) -> String {
        format!("OTEL_EXPORTER_OTLP_{}_{setting}", self.name().to_ascii_uppercase())
    }
}

/// The variable that gives a setting for all signals.
fn general_variable(setting: &str) -> String {
    format!("OTEL_EXPORTER_OTLP_{setting}")
}

/// A collector's address as it is written.
struct Address {
    node: Node,
    protocol: Protocol,
    /// It serves several signals, so over HTTP each adds its own path.
    is_base: bool,
}

/// Reads each setting from the config, or else from the variables.
struct Reader<'a> {
    fields: &'a Fields<'a>,
    variables: &'a Variables,
    warnings: Vec<Invalid>,
}

impl Reader<'_> {
    fn metrics_interval(&mut self) -> Result<Duration> {
        if let Some(interval) = self.fields.optional("metricsInterval", Node::positive_duration)? {
            return Ok(interval);
        }
        let interval = self.lenient_variable("OTEL_METRIC_EXPORT_INTERVAL", Node::positive_duration);
        Ok(interval.unwrap_or(DEFAULT_METRICS_INTERVAL))
    }

    fn endpoint(&mut self, signal: Signal) -> Result<Option<Endpoint>> {
        if self.is_switched_off(signal) {
            return Ok(None);
        }
        let Some(address) = self.address(signal) else { return Ok(None) };

        let endpoint = Endpoint {
            url: self.url(signal, &address)?,
            protocol: address.protocol,
            headers: self.headers(signal)?,
            gzip: self.uses_gzip(signal)?,
            timeout: self.timeout(signal)?,
            certificate: self.pem(signal, "certificate", "CERTIFICATE")?,
            client_certificate: self.pem(signal, "clientCertificate", "CLIENT_CERTIFICATE")?,
            client_key: self.pem(signal, "clientKey", "CLIENT_KEY")?,
        };
        if endpoint.client_certificate.is_some() != endpoint.client_key.is_some() {
            return Err(address
                .node
                .invalid("a client certificate and a client key go together; give both or neither"));
        }
        Ok(Some(endpoint))
    }

    fn is_switched_off(&mut self, signal: Signal) -> bool {
        let is_sdk_disabled = self.lenient_variable("OTEL_SDK_DISABLED", boolean).unwrap_or(false);
        let exporter = variables::get(self.variables, &format!("OTEL_{}_EXPORTER", signal.name().to_ascii_uppercase()));
        is_sdk_disabled || exporter.is_some_and(|exporter| exporter.eq_ignore_ascii_case("none"))
    }

    /// `otlp.grpc` takes metrics and logs, and `otlp.http` takes what that leaves. The variables come after both.
    fn address(&mut self, signal: Signal) -> Option<Address> {
        let asked = self.lenient_setting(signal, "PROTOCOL", |node| one_of_in_any_case(node, PROTOCOLS));
        let asked = asked.unwrap_or(Protocol::HttpProtobuf);

        if let Some(node) = self.fields.node("grpc")
            && signal != Signal::Traces
        {
            return Some(Address { node: node.clone(), protocol: Protocol::Grpc, is_base: true });
        }
        if let Some(node) = self.fields.node("http") {
            let protocol = if asked == Protocol::Grpc { Protocol::HttpProtobuf } else { asked };
            return Some(Address { node: node.clone(), protocol, is_base: true });
        }
        if let Some(node) = self.variable(&signal.variable("ENDPOINT")) {
            return Some(Address { node, protocol: asked, is_base: false });
        }
        let node = self.variable(&general_variable("ENDPOINT"))?;
        Some(Address { node, protocol: asked, is_base: true })
    }

    fn url(&mut self, signal: Signal, address: &Address) -> Result<Url> {
        let is_insecure = self.lenient_setting(signal, "INSECURE", boolean).unwrap_or(false);
        let is_grpc = address.protocol == Protocol::Grpc;

        let parsed = match address.node.text() {
            // An address for gRPC may lack its scheme.
            Ok(text) if is_grpc && !text.contains("://") => {
                let scheme = if is_insecure { "http" } else { "https" };
                parse_url(&format!("{scheme}://{text}"))
            }
            Ok(text) => parse_url(text),
            Err(_) => None,
        };
        let Some(mut url) = parsed else {
            let problem =
                "expected a URL such as http://localhost:4318; this one is not quoted, as it may hold a token";
            return Err(address.node.invalid(problem));
        };
        if address.is_base && !is_grpc {
            url.set_path(&format!("{}/v1/{}", url.path().trim_end_matches('/'), signal.name()));
        }
        Ok(url)
    }

    /// The config's headers are added to the variable's, and replace those of the same name.
    fn headers(&self, signal: Signal) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        if let Some(node) = self.strict_setting(signal, "HEADERS") {
            add_headers(&mut headers, &node)?;
        }
        if let Some(node) = self.fields.node("headers") {
            add_headers(&mut headers, node)?;
        }
        Ok(headers)
    }

    fn uses_gzip(&mut self, signal: Signal) -> Result<bool> {
        if let Some(uses_gzip) = self.fields.optional("compression", |node| node.one_of(COMPRESSIONS))? {
            return Ok(uses_gzip);
        }
        let uses_gzip = self.lenient_setting(signal, "COMPRESSION", |node| one_of_in_any_case(node, COMPRESSIONS));
        Ok(uses_gzip.unwrap_or(false))
    }

    /// In a variable, 0 means that there is no limit.
    fn timeout(&mut self, signal: Signal) -> Result<Option<Duration>> {
        if let Some(timeout) = self.fields.optional("timeout", Node::positive_duration)? {
            return Ok(Some(timeout));
        }
        let timeout = self.lenient_setting(signal, "TIMEOUT", Node::duration).unwrap_or(DEFAULT_TIMEOUT);
        if timeout.is_zero() { Ok(None) } else { Ok(Some(timeout)) }
    }

    /// Reads the file that the config's `entry` names, or else the variables' `setting`.
    fn pem(&self, signal: Signal, entry: &str, setting: &str) -> Result<Option<Vec<u8>>> {
        let node = self.fields.node(entry).cloned().or_else(|| self.strict_setting(signal, setting));
        node.as_ref().map(read_pem).transpose()
    }

    /// A variable as a node, so that it is read like an entry and an error can name it.
    fn variable(&self, name: &str) -> Option<Node> {
        let content = Content::Text(variables::get(self.variables, name)?.to_owned());
        Some(Node { content, at: Location::whole(format!("the variable {name}")) })
    }

    /// A signal's own variable, or else the general one. The caller refuses a bad value, since without a header or a
    /// certificate, as without an address, telemetry would go astray.
    fn strict_setting(&self, signal: Signal, setting: &str) -> Option<Node> {
        self.variable(&signal.variable(setting)).or_else(|| self.variable(&general_variable(setting)))
    }

    /// As [`Self::lenient_variable`], for a signal's own variable and then the general one.
    fn lenient_setting<T>(&mut self, signal: Signal, setting: &str, read: impl Fn(&Node) -> Result<T>) -> Option<T> {
        if let Some(value) = self.lenient_variable(&signal.variable(setting), &read) {
            return Some(value);
        }
        self.lenient_variable(&general_variable(setting), &read)
    }

    /// As OpenTelemetry's specification asks, a bad value gets a warning and counts as unset.
    fn lenient_variable<T>(&mut self, name: &str, read: impl Fn(&Node) -> Result<T>) -> Option<T> {
        let error = match read(&self.variable(name)?) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        // A general variable is read once for each signal.
        let is_reported = self.warnings.iter().any(|warning| warning.at == error.at);
        if !is_reported {
            self.warnings.push(error.at.invalid(format_args!("{}, so it is ignored", error.message)));
        }
        None
    }
}

fn one_of_in_any_case<T: Copy>(node: &Node, choices: &[(&str, T)]) -> Result<T> {
    let lower_case = Node { content: Content::Text(node.text()?.to_ascii_lowercase()), at: node.at.clone() };
    lower_case.one_of(choices)
}

/// The specification has no `yes` or `on`, which the config has.
fn boolean(node: &Node) -> Result<bool> {
    one_of_in_any_case(node, &[("true", true), ("false", false)])
}

fn pairs(node: &Node) -> Result<Vec<(String, String)>> {
    node.parsed("name=value,name=value", variables::parse_pairs)
}

fn read_pem(node: &Node) -> Result<Vec<u8>> {
    let path = Path::new(node.text()?);
    let pem =
        std::fs::read(path).map_err(|error| node.invalid(format_args!("cannot read {}: {error}", path.display())))?;
    if memchr::memmem::find(&pem, b"-----BEGIN ").is_none() {
        return Err(node.invalid(format_args!("{} is not a PEM file", path.display())));
    }
    Ok(pem)
}

fn add_headers(headers: &mut HeaderMap, node: &Node) -> Result<()> {
    for (name, value) in header_pairs(node)? {
        let (Ok(header_name), Ok(header_value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value)) else {
            return Err(node.invalid(format_args!("the header {name:?} has a character that HTTP does not allow")));
        };
        headers.insert(header_name, header_value);
    }
    Ok(())
}

/// Reads headers that are given as an object, or as text in the variables' form.
fn header_pairs(node: &Node) -> Result<Vec<(String, String)>> {
    if node.text().is_ok() {
        return pairs(node);
    }
    node.leaves().into_iter().map(|(name, value)| Ok((name, value.string()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::load;

    /// The protocol and the URL for metrics, for logs and for spans.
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
