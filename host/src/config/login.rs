//! A login to Kafka with a token, under the names of Java's client, librdkafka, Strimzi and Amazon MSK.

use super::jaas::{self, Module};
use super::options::{Options, Setting};
use super::tls::{self, TlsSettings};
use super::token_settings::{AwsKeys, AwsRole, ClientCredentials, MskSettings, TokenSettings, TokenUrl};
use super::variables::Variables;
use crate::document::{Invalid, Result};

pub(super) const OAUTHBEARER: &str = "OAUTHBEARER";
pub(super) const AWS_MSK_IAM: &str = "AWS_MSK_IAM";

// Each setting's names, of which the first that is given counts. Those without `sasl.` are JAAS options.
const URL: &[&str] = &["sasl.oauthbearer.token.endpoint.url", "oauth.token.endpoint.uri"];
const CLIENT_ID: &[&str] =
    &["sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id", "clientId", "oauth.client.id"];
const CLIENT_SECRET: &[&str] = &[
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.client.secret",
    "clientSecret",
    "oauth.client.secret",
];
const SCOPE: &[&str] = &["sasl.oauthbearer.scope", "scope", "oauth.scope"];
const AUDIENCE: &[&str] = &["oauth.audience"];
const TOKEN_FILE: &[&str] = &["oauth.access.token.location"];
const TOKEN: &[&str] = &["oauth.access.token"];
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
const ENCODES_HEADER: &str = "sasl.oauthbearer.header.urlencode";
const HANDLERS: &[&str] = &["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"];

/// A JAAS option with one of these prefixes is an extension.
const EXTENSION_PREFIXES: [&str; 2] = ["extension_", "oauth.sasl.extension."];
/// What the JAAS options for TLS to the token endpoint start with.
const TLS_PREFIXES: [&str; 2] = ["ssl.", "oauth.ssl."];
const AWS_OPTIONS: &[&str] = &[
    "awsProfileName",
    "awsRegion",
    "awsRoleAccessKeyId",
    "awsRoleArn",
    "awsRoleExternalId",
    "awsRoleSecretAccessKey",
    "awsRoleSessionName",
    "awsRoleSessionToken",
    "awsStsRegion",
];
/// MSK refuses to renew a session under another name, so this never varies.
const DEFAULT_SESSION_NAME: &str = "weir";

const OAUTH_HANDLERS: [&str; 2] = ["OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler"];
const MSK_HANDLERS: [&str; 2] = ["IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"];

/// The settings that choose a way to get a token, with the values that mean one of weir's ways.
const CHOICES: &[(&str, &[&str])] = &[
    ("sasl.oauthbearer.method", &["oidc", "default"]),
    ("sasl.oauthbearer.grant.type", &["client_credentials"]),
    (
        "sasl.oauthbearer.jwt.retriever.class",
        &["DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"],
    ),
];

/// How Kafka's clients sign in with OAUTHBEARER.
#[derive(Clone)]
pub struct TokenLogin {
    pub source: TokenSettings,
    /// Names and values that the broker gets beside the token.
    pub extensions: Vec<(String, String)>,
}

/// Whether an entry under `kafka` is read here, and not given to librdkafka.
pub(super) fn is_token_entry(name: &str) -> bool {
    let is_setting = [URL, CLIENT_ID, CLIENT_SECRET, SCOPE, HANDLERS].iter().any(|names| names.contains(&name));
    let is_choice = CHOICES.iter().any(|(choice, _)| *choice == name);
    (is_setting && name.starts_with("sasl."))
        || is_choice
        || [EXTENSIONS, ENCODES_HEADER, "https.ca.location", "https.ca.pem"].contains(&name)
}

/// Whether this is one of Java's settings for when to fetch a token, or for how to check it.
pub(super) fn is_tuning_entry(name: &str) -> bool {
    let prefixes = ["sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.", "sasl.login.read."];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
        || (name.starts_with("sasl.oauthbearer.") && name.ends_with(".claim.name"))
}

impl TokenLogin {
    /// Gives nothing if the mechanism takes no token.
    pub(super) fn read(kafka: &Options, variables: &Variables, warnings: &mut Vec<Invalid>) -> Result<Option<Self>> {
        let jaas = kafka.get("sasl.jaas.config");
        let module = jaas.and_then(|jaas| jaas::module(&jaas.value));
        let mechanism = kafka.first(&["sasl.mechanism", "sasl.mechanisms"]);
        let Some(mechanism) = mechanism.filter(|mechanism| takes_token(&mechanism.value)) else {
            if let (Some(jaas), Some(Module::OAuthBearer | Module::MskIam)) = (jaas, module) {
                return Err(jaas.invalid("this module needs `kafka.sasl.mechanism` to be OAUTHBEARER or AWS_MSK_IAM"));
            }
            let unused = kafka.iter().filter(|(name, _)| is_token_entry(name));
            warnings.extend(unused.map(|(_, setting)| setting.no_effect_warning("the mechanism takes no token")));
            return Ok(None);
        };

        check_choices(kafka)?;
        let options = jaas.map(Options::in_jaas).unwrap_or_default();
        let is_msk = has_msk_handler(kafka)?
            || module == Some(Module::MskIam)
            || mechanism.value.eq_ignore_ascii_case(AWS_MSK_IAM);

        let is_used = |name: &str| if is_msk { AWS_OPTIONS.contains(&name) } else { is_oauth_option(name) };
        let unused = options.iter().filter(|(name, _)| !is_used(name));
        warnings.extend(unused.map(|(_, option)| option.no_effect_warning("weir has no such option for this login")));

        if is_msk {
            let source = TokenSettings::Msk(Box::new(read_msk(mechanism, &options, variables)?));
            return Ok(Some(Self { source, extensions: Vec::new() }));
        }
        let source = read_oauth(mechanism, &options.overridden_by(kafka.clone()), endpoint_tls(kafka, &options)?)?;
        Ok(Some(Self { source, extensions: read_extensions(kafka, &options)? }))
    }
}

pub(super) fn takes_token(mechanism: &str) -> bool {
    mechanism.eq_ignore_ascii_case(OAUTHBEARER) || mechanism.eq_ignore_ascii_case(AWS_MSK_IAM)
}

fn check_choices(kafka: &Options) -> Result<()> {
    for (name, allowed) in CHOICES {
        if let Some(choice) = kafka.get(name)
            && !allowed.iter().any(|value| value.eq_ignore_ascii_case(choice.class_name()))
        {
            return Err(choice.invalid(format_args!("weir has only {}", allowed.join(", "))));
        }
    }
    Ok(())
}

/// Refuses a class whose work weir cannot do.
fn has_msk_handler(kafka: &Options) -> Result<bool> {
    let mut is_msk = false;
    for handler in HANDLERS.iter().filter_map(|name| kafka.get(name)) {
        match handler.class_name() {
            class if MSK_HANDLERS.contains(&class) => is_msk = true,
            class if OAUTH_HANDLERS.contains(&class) => {}
            _ => {
                let known = [OAUTH_HANDLERS, MSK_HANDLERS].concat().join(", ");
                return Err(handler.invalid(format_args!("weir runs no Java, and stands in only for {known}")));
            }
        }
    }
    Ok(is_msk)
}

fn is_oauth_option(name: &str) -> bool {
    let is_for_tls = |prefix| name.strip_prefix(prefix).is_some_and(|rest| tls::NAMES.contains(&rest));
    [URL, CLIENT_ID, CLIENT_SECRET, SCOPE, AUDIENCE, TOKEN_FILE, TOKEN].iter().any(|names| names.contains(&name))
        || EXTENSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || TLS_PREFIXES.into_iter().any(is_for_tls)
}

/// `given` has both the entries and the JAAS options.
fn read_oauth(mechanism: &Setting, given: &Options, tls: TlsSettings) -> Result<TokenSettings> {
    if let Some(file) = given.first(TOKEN_FILE) {
        return Ok(TokenSettings::File(file.trimmed().into()));
    }
    if let Some(token) = given.first(TOKEN) {
        return Ok(TokenSettings::Fixed(token.trimmed()));
    }

    let Some(address) = given.first(URL) else {
        return Err(mechanism.invalid(format_args!("OAUTHBEARER needs `kafka.{}`, for a server or a file", URL[0])));
    };
    let url = match TokenUrl::read(address)? {
        TokenUrl::File(path) => return Ok(TokenSettings::File(path)),
        TokenUrl::Server(url) => url,
    };
    let required = |names: &[&str]| {
        let missing =
            || address.invalid(format_args!("it needs `kafka.{}`, or the JAAS option {}", names[1], names[2]));
        given.first(names).map(Setting::trimmed).ok_or_else(missing)
    };
    Ok(TokenSettings::ClientCredentials(Box::new(ClientCredentials {
        url,
        id: required(CLIENT_ID)?,
        secret: required(CLIENT_SECRET)?,
        scope: given.first(SCOPE).map(Setting::trimmed),
        audience: given.first(AUDIENCE).map(Setting::trimmed),
        encodes_header: given.get(ENCODES_HEADER).is_some_and(|flag| flag.value.eq_ignore_ascii_case("true")),
        tls,
    })))
}

/// The brokers' `ssl.*` settings do not apply to the token endpoint, in Java or in librdkafka.
fn endpoint_tls(kafka: &Options, jaas: &Options) -> Result<TlsSettings> {
    let mut ssl = kafka.under("https.");
    for prefix in TLS_PREFIXES {
        ssl = ssl.overridden_by(jaas.under(prefix));
    }
    TlsSettings::read(&ssl)
}

fn read_extensions(kafka: &Options, jaas: &Options) -> Result<Vec<(String, String)>> {
    let mut extensions = Vec::new();
    for prefix in EXTENSION_PREFIXES {
        for (name, option) in jaas.under(prefix).iter() {
            extensions.push(extension(name, &option.value, option)?);
        }
    }
    if let Some(list) = kafka.get(EXTENSIONS) {
        for item in list.value.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, value) = item.split_once('=').ok_or_else(|| list.invalid("expected name=value,name=value"))?;
            extensions.push(extension(name.trim(), value.trim(), list)?);
        }
    }
    Ok(extensions)
}

/// The rules are those of RFC 7628. librdkafka would refuse every token for an extension that breaks them.
fn extension(name: &str, value: &str, setting: &Setting) -> Result<(String, String)> {
    if name.is_empty() || name == "auth" || !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Err(setting.invalid("an extension's name must be ASCII letters, and not `auth`"));
    }
    if !value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        return Err(setting.invalid("an extension's value must be printable ASCII"));
    }
    Ok((name.into(), value.into()))
}

fn read_msk(mechanism: &Setting, jaas: &Options, variables: &Variables) -> Result<MskSettings> {
    let option = |name| jaas.get(name).map(Setting::trimmed);
    let keys = match (jaas.get("awsRoleAccessKeyId"), jaas.get("awsRoleSecretAccessKey")) {
        (Some(id), Some(secret)) => {
            Some(AwsKeys { id: id.trimmed(), secret: secret.trimmed(), session_token: option("awsRoleSessionToken") })
        }
        (Some(half), None) | (None, Some(half)) => {
            return Err(half.invalid("awsRoleAccessKeyId and awsRoleSecretAccessKey go together"));
        }
        (None, None) => None,
    };
    if let (Some(id), None) = (jaas.get("awsRoleAccessKeyId"), jaas.get("awsRoleArn")) {
        return Err(id.invalid("these keys are only for assuming awsRoleArn; others go in AWS_ACCESS_KEY_ID"));
    }
    let role = option("awsRoleArn").map(|arn| AwsRole {
        arn,
        session_name: option("awsRoleSessionName").unwrap_or(DEFAULT_SESSION_NAME.into()),
        external_id: option("awsRoleExternalId"),
        sts_region: option("awsStsRegion"),
        keys,
    });

    let mut variables = variables.clone();
    variables.retain(|name, _| name.starts_with("AWS_") || name == "HOME");
    Ok(MskSettings {
        chosen_by: mechanism.clone(),
        region: option("awsRegion"),
        profile: option("awsProfileName"),
        role,
        variables,
    })
}
