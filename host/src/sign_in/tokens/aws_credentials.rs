//! Finds AWS credentials in the usual places, and assumes a role with them if the login names one.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, RequestSigner, StaticCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential, Signer};

use super::aws_context::{self, FailedRequests};
use crate::config::{AwsRole, MskSettings};

/// For all the sources together.
const TIMEOUT: Duration = Duration::from_secs(20);

/// It blocks. Each call looks afresh, so that keys that were rotated are picked up.
pub fn find(settings: &MskSettings, region: &str) -> Result<Credential> {
    let failed_requests = FailedRequests::default();
    let context = aws_context::new(&settings.variables, failed_requests.clone());

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let found = runtime.block_on(async { tokio::time::timeout(TIMEOUT, search(settings, region, &context)).await });
    // A name that is still being resolved must not hold this thread.
    runtime.shutdown_background();

    // reqsign goes on to the next source after a failure, and does not say what it was.
    let found = found.unwrap_or_else(|_| Err(anyhow!("the search for AWS credentials has timed out")));
    found.map_err(|error| anyhow!("{error}{}", failed_requests.describe()))
}

async fn search(settings: &MskSettings, region: &str, context: &Context) -> Result<Credential> {
    let own = match settings.role.as_ref().and_then(|role| role.keys.clone()) {
        Some(keys) => Credential {
            access_key_id: keys.id,
            secret_access_key: keys.secret,
            session_token: keys.session_token,
            expires_in: None,
        },
        None => own_credential(settings.profile.as_deref(), context).await?,
    };
    match &settings.role {
        Some(role) => assume(role, own, role.sts_region.as_deref().unwrap_or(region), context).await,
        None => Ok(own),
    }
}

async fn own_credential(profile: Option<&str>, context: &Context) -> Result<Credential> {
    let mut sources = DefaultCredentialProvider::builder().no_process();
    if let Some(profile) = profile {
        // A misspelt profile must not lead to another identity.
        sources = sources.with_profile(profile).no_env().no_web_identity().no_ecs().no_imds();
    }
    match (sources.build().provide_credential(context).await?, profile) {
        (Some(credential), _) => Ok(credential),
        (None, Some(profile)) => bail!("the AWS profile {profile} gives no credentials"),
        (None, None) => {
            bail!("no AWS credentials come from the environment, a profile, a web identity, a container or an instance")
        }
    }
}

async fn assume(role: &AwsRole, own: Credential, region: &str, context: &Context) -> Result<Credential> {
    let mut keys = StaticCredentialProvider::new(&own.access_key_id, &own.secret_access_key);
    if let Some(token) = &own.session_token {
        keys = keys.with_session_token(token);
    }
    let signer = Signer::new(context.clone(), keys, RequestSigner::new("sts", region));
    let mut provider = AssumeRoleCredentialProvider::new(role.arn.clone(), signer)
        .with_role_session_name(role.session_name.clone())
        .with_region(region.into())
        .with_regional_sts_endpoint();
    if let Some(id) = &role.external_id {
        provider = provider.with_external_id(id.clone());
    }

    let failure = format!("the role {} cannot be assumed", role.arn);
    let assumed = provider.provide_credential(context).await.map_err(|error| anyhow!("{failure}: {error}"))?;
    assumed.ok_or_else(|| anyhow!(failure))
}
