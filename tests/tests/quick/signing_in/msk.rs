//! Amazon MSK's token, signed with invented keys from each source of credentials.
//!
//! Every source is a variable, a file or a server of the test's own. [`Rig::command`] turns the instance's off.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::hmac;
use sha2::{Digest, Sha256};
use weir_tests::stub::Stub;
use weir_tests::*;

use super::doorman::Doorman;
use super::jaas;

const ROLE: &str = "arn:aws:iam::123456789012:role/streams";
const FAR_FUTURE: &str = "2100-01-01T00:00:00Z";
const IN_ENVIRONMENT: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "environment"),
    ("AWS_SECRET_ACCESS_KEY", "s3cret-of-environment"),
    ("AWS_SESSION_TOKEN", "s3cret/session+of=environment"),
];

fn msk(options: &str) -> Doorman {
    Doorman::new(&format!(
        "sasl.mechanism = AWS_MSK_IAM\n{}\n\
         sasl.client.callback.handler.class = software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        jaas("IAMLoginModule", &format!("awsRegion=eu-west-1 {options}"))
    ))
}

/// Checks a token as MSK would, and returns the id of its key. The key `k` has the secret `s3cret-of-k`.
#[track_caller]
fn signer_of(token: &str) -> String {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
    let query = url.strip_prefix("https://kafka.eu-west-1.amazonaws.com/?").unwrap();
    let mut parameters: BTreeMap<_, _> = query.split('&').map(|pair| pair.split_once('=').unwrap()).collect();
    let signature = parameters.remove("X-Amz-Signature").unwrap();
    assert!(parameters.remove("User-Agent").unwrap().starts_with("weir"));
    assert_eq!([parameters["Action"], parameters["X-Amz-Expires"]], ["kafka-cluster%3AConnect", "900"]);

    let (id, _) = parameters["X-Amz-Credential"].split_once("%2F").unwrap();
    let session = format!("s3cret%2Fsession%2Bof%3D{id}");
    assert_eq!(parameters.get("X-Amz-Security-Token").copied(), (id != "profile").then_some(&*session));

    let time = parameters["X-Amz-Date"];
    let scope = [&time[..8], "eu-west-1", "kafka-cluster", "aws4_request"];
    let sorted: Vec<_> = parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let request = ["GET", "/", &sorted.join("&"), "host:kafka.eu-west-1.amazonaws.com", "", "host", &hash("")];
    let signed = ["AWS4-HMAC-SHA256", time, &scope.join("/"), &hash(&request.join("\n"))].join("\n");

    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let key = scope.into_iter().fold(format!("AWS4s3cret-of-{id}").into_bytes(), sign);
    assert_eq!(signature, hex::encode(sign(key, &signed)));
    id.into()
}

/// An STS that gives the key `role` for this action.
fn sts(action: &'static str) -> Stub {
    let credentials = format!(
        "<Credentials><AccessKeyId>ASIAROLEINVENTED</AccessKeyId>\
         <SecretAccessKey>s3cret-of-ASIAROLEINVENTED</SecretAccessKey>\
         <SessionToken>s3cret/session+of=ASIAROLEINVENTED</SessionToken>\
         <Expiration>{FAR_FUTURE}</Expiration></Credentials>"
    );
    Stub::start(move |_| {
        (200, format!("<{action}Response><{action}Result>{credentials}</{action}Result></{action}Response>"))
    })
}

#[test]
fn both_of_javas_forms_sign_with_the_keys_in_the_environment() {
    let with_oauthbearer = Doorman::new(&format!(
        "sasl.mechanism = OAUTHBEARER\n{}\n\
         sasl.login.callback.handler.class = software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
        jaas("OAuthBearerLoginModule", "")
    ));
    for (doorman, region) in [(msk(""), "us-east-1"), (with_oauthbearer, "eu-west-1")] {
        let login = doorman.login_of(doorman.status().envs(IN_ENVIRONMENT).env("AWS_REGION", region));
        assert_eq!(signer_of(&login.token), "environment");
    }
}

#[test]
fn a_named_profile_wins_over_the_environment_and_the_default_one_comes_after_it() {
    for (options, profile, variables) in [("awsProfileName=shop", "shop", &IN_ENVIRONMENT[..]), ("", "default", &[])] {
        let doorman = msk(options);
        let keys = "aws_access_key_id = profile\r\naws_secret_access_key = s3cret-of-profile\r\n";
        doorman.rig.write("home/.aws/credentials", format!("[{profile}]\r\n{keys}"));
        assert_eq!(signer_of(&doorman.login_of(doorman.status().envs(variables.to_vec())).token), "profile");
    }
}

#[test]
fn a_container_gives_its_keys() {
    let agent = Stub::start(|_| {
        let keys = json!({
            "AccessKeyId": "container", "SecretAccessKey": "s3cret-of-container",
            "Token": "s3cret/session+of=container", "Expiration": FAR_FUTURE,
        });
        (200, keys.to_string())
    });
    let doorman = msk("");
    doorman.rig.write("pod-token", "s3cret-of-pod\n");
    let variables =
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent.url), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "pod-token")];
    assert_eq!(signer_of(&doorman.login_of(doorman.status().envs(variables)).token), "container");
    assert_eq!(agent.first_request().header("authorization"), "s3cret-of-pod");
}

#[test]
fn a_web_identity_is_exchanged_for_keys() {
    let (sts, doorman) = (sts("AssumeRoleWithWebIdentity"), msk(""));
    doorman.rig.write("identity", "s3cret-identity");
    let variables =
        [("AWS_ENDPOINT_URL_STS", &*sts.url), ("AWS_ROLE_ARN", ROLE), ("AWS_WEB_IDENTITY_TOKEN_FILE", "identity")];
    assert_eq!(signer_of(&doorman.login_of(doorman.status().envs(variables)).token), "ASIAROLEINVENTED");
    assert_has(&sts.first_request().body, &["WebIdentityToken=s3cret-identity", "role%2Fstreams"]);
}

#[test]
fn a_role_is_assumed_with_the_usual_keys_or_with_its_own() {
    let own = "awsRoleAccessKeyId=own awsRoleSecretAccessKey=s3cret-of-own awsRoleSessionName=mine \
               awsRoleExternalId=outside awsStsRegion=us-east-2";
    for (options, pieces) in [
        ("", &["Credential=environment/", "/eu-west-1/sts/", "RoleSessionName=weir"][..]),
        (own, &["Credential=own/", "/us-east-2/sts/", "RoleSessionName=mine", "ExternalId=outside"]),
    ] {
        let (sts, doorman) = (sts("AssumeRole"), msk(&format!("awsRoleArn='{ROLE}' {options}")));
        let login = doorman.login_of(doorman.status().envs(IN_ENVIRONMENT).env("AWS_ENDPOINT_URL_STS", &sts.url));
        assert_eq!(signer_of(&login.token), "ASIAROLEINVENTED");
        assert_has(&format!("{:?}", sts.first_request()), pieces);
    }
}

#[test]
fn a_command_that_gets_no_keys_says_why_and_quotes_no_secret() {
    let refusing = Stub::start(|request| {
        let message = format!("not with {}", request.header("x-amz-security-token"));
        (
            403,
            format!(
                "<ErrorResponse><Error><Code>AccessDenied</Code><Message>{message}</Message></Error></ErrorResponse>"
            ),
        )
    });
    let role = format!("awsRoleArn='{ROLE}'");
    let container = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*refusing.url)];
    let cases = [
        ("", &[][..], "no AWS credentials come from the environment"),
        ("", &container, "answers HTTP 403"),
        ("awsProfileName=absent", &IN_ENVIRONMENT, "the AWS profile absent gives no credentials"),
        (&role, &IN_ENVIRONMENT, "role/streams cannot be assumed"),
    ];
    std::thread::scope(|scope| {
        for (options, variables, cause) in &cases {
            scope.spawn(|| {
                let doorman = msk(options);
                let mut status = doorman.status();
                status.envs(variables.to_vec()).env("AWS_ENDPOINT_URL_STS", &refusing.url);
                let error = Finished::of(&mut status, b"").failed(1, &["there is no token", cause]).err;
                assert!(!error.contains("s3cret"), "{error}");
            });
        }
    });

    let without_region = Doorman::new("sasl.mechanism = AWS_MSK_IAM");
    Finished::of(&mut without_region.status(), b"").failed(2, &["application.conf:10", "no AWS region"]);
}
