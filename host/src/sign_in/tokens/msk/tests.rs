//! MSK's token and its region. No test here looks for credentials.

use super::*;
use crate::config::TokenSettings;
use crate::config::tests::load;

const TIME: &str = "2026-03-04T05:06:07Z";

fn invented(session_token: Option<&str>) -> Credential {
    Credential {
        access_key_id: "AKIDINVENTED".into(),
        secret_access_key: "invented/secret+key".into(),
        session_token: session_token.map(String::from),
        expires_in: None,
    }
}

/// The URLs are those that aws-msk-iam-sasl-signer-python 1.0.2 makes from these keys at this time.
#[test]
fn the_token_is_the_one_that_amazons_signer_makes() {
    let start = "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
        &X-Amz-Algorithm=AWS4-HMAC-SHA256\
        &X-Amz-Credential=AKIDINVENTED%2F20260304%2Feu-west-1%2Fkafka-cluster%2Faws4_request\
        &X-Amz-Date=20260304T050607Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host";
    let sorted_pieces = |url: &str| {
        let mut pieces: Vec<_> = url.split('&').map(String::from).collect();
        pieces.retain(|piece| !piece.starts_with("User-Agent="));
        pieces.sort();
        pieces
    };
    for (session_token, end) in [
        (None, "X-Amz-Signature=6fe7ec262ca367d04d2a2392c054cfe3537b3f7182fd4ed24528b28159ac0694"),
        (
            Some("session/token+with=signs"),
            "X-Amz-Security-Token=session%2Ftoken%2Bwith%3Dsigns\
             &X-Amz-Signature=b32a35227ee325ddbb22b9f507f3a44f030197c787c3fe94d461acfc39d104f6",
        ),
    ] {
        let token = sign(&invented(session_token), "eu-west-1", TIME.parse().unwrap());
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.value).unwrap()).unwrap();
        assert_eq!(sorted_pieces(&url), sorted_pieces(&format!("{start}&{end}")));
    }
}

#[test]
fn the_token_expires_after_a_quarter_of_an_hour_or_with_its_credentials() {
    let now: Timestamp = TIME.parse().unwrap();
    for (credentials_life, token_life) in [(None, 900), (Some(3600), 900), (Some(60), 60)] {
        let expires_in = credentials_life.map(|seconds| now + Duration::from_secs(seconds));
        let token = sign(&Credential { expires_in, ..invented(None) }, "eu-west-1", now);
        assert_eq!(token.expires, Some(now.as_system_time() + Duration::from_secs(token_life)));
    }
}

#[test]
fn the_region_is_the_options_or_else_the_brokers_or_else_the_environments() {
    let region = |option: &str, brokers: &str, variables: &[(&str, &str)]| {
        let text = format!(
            "kafka {{ security.protocol = SASL_SSL, sasl.mechanism = AWS_MSK_IAM\n\
             sasl.jaas.config = \"a.IAMLoginModule required {option};\" }}"
        );
        let kafka = load(&text, variables).unwrap().kafka;
        let TokenSettings::Msk(settings) = &kafka.token_login_in_use().unwrap().source else { panic!("not MSK") };
        let signer = MskSigner::new((**settings).clone(), brokers);
        signer.region().map(String::from).map_err(|error| error.message)
    };
    let provisioned = "b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098";
    let both = [("AWS_REGION", "us-east-2"), ("AWS_DEFAULT_REGION", "us-west-1")];

    assert_eq!(region("awsRegion=sa-east-1", provisioned, &both).unwrap(), "sa-east-1");
    for (brokers, expected) in [
        (provisioned, "eu-west-1"),
        ("proxy:1,boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"),
        ("b-1.shop.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098", "cn-north-1"),
        ("balancer.eu-west-1.elb.amazonaws.com:9098", "us-east-2"),
    ] {
        assert_eq!(region("", brokers, &both).unwrap(), expected);
    }
    assert_eq!(region("", "proxy:1", &both[1..]).unwrap(), "us-west-1");
    assert!(region("", "proxy:1", &[]).unwrap_err().contains("set the JAAS option awsRegion, or AWS_REGION"));
}
