//! How the schema registry's client signs in, under the names of Confluent's serializers.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::login::TokenLogin;
use super::options::{Options, Setting};
use super::tls::{self, TlsSettings};
use super::token_settings::{ClientCredentials, TokenSettings, TokenUrl};
use crate::document::{Invalid, Result};

/// TLS needs this before its names, and the others may have it.
const PREFIX: &str = "schema.registry.";

const BASIC_SOURCE: &str = "basic.auth.credentials.source";
const USER_INFO: &str = "basic.auth.user.info";
const BEARER_SOURCE: &str = "bearer.auth.credentials.source";
const TOKEN: &str = "bearer.auth.token";
const ISSUER: &str = "bearer.auth.issuer.endpoint.url";
const CLIENT_ID: &str = "bearer.auth.client.id";
const CLIENT_SECRET: &str = "bearer.auth.client.secret";
const SCOPE: &str = "bearer.auth.scope";
const NAMES: [&str; 8] = [BASIC_SOURCE, USER_INFO, BEARER_SOURCE, TOKEN, ISSUER, CLIENT_ID, CLIENT_SECRET, SCOPE];
/// Java's settings for when to fetch a token, and for how to check it.
const TUNING: [&str; 3] =
    ["bearer.auth.cache.expiry.buffer.seconds", "bearer.auth.scope.claim.name", "bearer.auth.sub.claim.name"];

/// Each header that goes with a token, its setting, and the extension of Kafka's login that it may inherit.
const HEADERS: [(&str, &str, &str); 2] = [
    ("target-sr-cluster", "bearer.auth.logical.cluster", "logicalCluster"),
    ("confluent-identity-pool-id", "bearer.auth.identity.pool.id", "identityPoolId"),
];

/// What the registry's client shows and trusts.
#[derive(Clone, Default)]
pub struct RegistryAuth {
    pub credentials: Option<Credentials>,
    pub tls: TlsSettings,
}

/// What goes in the header `Authorization`.
#[derive(Clone)]
pub enum Credentials {
    Basic { user: String, password: String },
    Bearer { source: TokenSettings, headers: HeaderMap },
}

/// What the registry's client may inherit from Kafka's.
pub(super) struct KafkaLogin<'a> {
    /// librdkafka's settings.
    pub properties: &'a BTreeMap<String, String>,
    pub token: Option<&'a TokenLogin>,
}

/// Whether an entry under `kafka` is read here.
pub(super) fn is_auth_entry(name: &str) -> bool {
    let bare = name.strip_prefix(PREFIX);
    let is_for_tls = bare.and_then(|bare| bare.strip_prefix("ssl.")).is_some_and(|name| tls::NAMES.contains(&name));
    let name = bare.unwrap_or(name);
    is_for_tls || NAMES.contains(&name) || TUNING.contains(&name) || HEADERS.iter().any(|header| header.1 == name)
}

impl RegistryAuth {
    /// `urls` still have their credentials.
    pub(super) fn read(kafka: &Options, urls: &[Url], login: KafkaLogin, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let prefixed = kafka.under(PREFIX);
        let tls = TlsSettings::read(&prefixed.under("ssl."))?;
        let given = kafka.overridden_by(prefixed);
        let tuning = TUNING.iter().filter_map(|name| given.get(name));
        warnings.extend(tuning.map(|setting| setting.no_effect_warning("weir renews a token after half of its life")));

        let basic = read_basic(&given, urls, &login)?;
        let Some(chosen_by) = given.first(&[BEARER_SOURCE, TOKEN, ISSUER]) else {
            return Ok(Self { credentials: basic, tls });
        };
        if basic.is_some() {
            return Err(chosen_by.invalid("the registry has a user and a password too; give it only one kind of login"));
        }
        Ok(Self { credentials: Some(read_bearer(chosen_by, &given, &login, &tls)?), tls })
    }
}

/// With no source named, the credentials are taken from wherever they are given.
fn read_basic(given: &Options, urls: &[Url], login: &KafkaLogin) -> Result<Option<Credentials>> {
    let basic = |user: &str, password: &str| Credentials::Basic { user: user.into(), password: password.into() };
    let in_url = urls.iter().find(|url| !url.username().is_empty()).map(|url| {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        basic(&decode(url.username()), &decode(url.password().unwrap_or_default()))
    });
    let in_entry = given.get(USER_INFO).map(|info| match info.value.trim().split_once(':') {
        Some((user, password)) => Ok(basic(user, password)),
        None => Err(info.invalid("expected user:password")),
    });

    let Some(source) = given.get(BASIC_SOURCE) else { return Ok(in_entry.transpose()?.or(in_url)) };
    match source.value.trim() {
        "URL" => Ok(in_url),
        "USER_INFO" => in_entry.unwrap_or_else(|| Err(needs(source, USER_INFO))).map(Some),
        "SASL_INHERIT" => match (login.properties.get("sasl.username"), login.properties.get("sasl.password")) {
            (Some(user), Some(password)) => Ok(Some(basic(user, password))),
            _ => Err(source.invalid("SASL_INHERIT needs a login to Kafka with a user and a password")),
        },
        _ => Err(source.invalid("expected one of URL, USER_INFO, SASL_INHERIT")),
    }
}

/// `chosen_by` names the source, or else is the token or the issuer.
fn read_bearer(chosen_by: &Setting, given: &Options, login: &KafkaLogin, tls: &TlsSettings) -> Result<Credentials> {
    let implied = if given.get(TOKEN).is_some() { "STATIC_TOKEN" } else { "OAUTHBEARER" };
    let mut extensions: &[(String, String)] = &[];
    let source = match given.get(BEARER_SOURCE).map_or(implied, |source| source.value.trim()) {
        "STATIC_TOKEN" => TokenSettings::Fixed(given.get(TOKEN).ok_or_else(|| needs(chosen_by, TOKEN))?.trimmed()),
        "OAUTHBEARER" => read_issuer(chosen_by, given, None, tls)?,
        "SASL_OAUTHBEARER_INHERIT" => {
            let inherited = login.token.filter(|login| !matches!(login.source, TokenSettings::Msk(_)));
            let inherited = inherited.ok_or_else(|| chosen_by.invalid("it needs a login to Kafka with OAUTHBEARER"))?;
            extensions = &inherited.extensions;
            match &inherited.source {
                TokenSettings::ClientCredentials(client) => read_issuer(chosen_by, given, Some(client), &client.tls)?,
                _ if given.get(ISSUER).is_some() => read_issuer(chosen_by, given, None, tls)?,
                other => other.clone(),
            }
        }
        _ => return Err(chosen_by.invalid("expected one of STATIC_TOKEN, OAUTHBEARER, SASL_OAUTHBEARER_INHERIT")),
    };
    Ok(Credentials::Bearer { source, headers: read_headers(chosen_by, given, extensions)? })
}

/// What is not given comes from `inherited`.
fn read_issuer(
    chosen_by: &Setting,
    given: &Options,
    inherited: Option<&ClientCredentials>,
    tls: &TlsSettings,
) -> Result<TokenSettings> {
    let url = match given.get(ISSUER).map(TokenUrl::read).transpose()? {
        Some(TokenUrl::File(path)) => return Ok(TokenSettings::File(path)),
        Some(TokenUrl::Server(url)) => url,
        None => inherited.ok_or_else(|| needs(chosen_by, ISSUER))?.url.clone(),
    };
    let text = |name, inherited: Option<&String>| given.get(name).map(Setting::trimmed).or(inherited.cloned());
    let required = |name, inherited| text(name, inherited).ok_or_else(|| needs(chosen_by, name));
    Ok(TokenSettings::ClientCredentials(Box::new(ClientCredentials {
        url,
        id: required(CLIENT_ID, inherited.map(|client| &client.id))?,
        secret: required(CLIENT_SECRET, inherited.map(|client| &client.secret))?,
        scope: text(SCOPE, inherited.and_then(|client| client.scope.as_ref())),
        audience: inherited.and_then(|client| client.audience.clone()),
        encodes_header: inherited.is_some_and(|client| client.encodes_header),
        tls: tls.clone(),
    })))
}

fn read_headers(chosen_by: &Setting, given: &Options, extensions: &[(String, String)]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (header, name, extension) in HEADERS {
        let setting = given.get(name);
        let inherited = extensions.iter().find(|(name, _)| name == extension).map(|(_, value)| value.clone());
        if let Some(value) = setting.map(Setting::trimmed).or(inherited) {
            let value = HeaderValue::try_from(value);
            headers.insert(header, value.map_err(|_| setting.unwrap_or(chosen_by).invalid("it cannot be a header"))?);
        }
    }
    Ok(headers)
}

fn needs(setting: &Setting, name: &str) -> Invalid {
    setting.invalid(format_args!("it needs `kafka.{name}`"))
}
