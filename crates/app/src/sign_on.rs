use std::sync::Arc;

use anyhow::{Context, ensure};
use toolgate_domain::RoleMapping;
use toolgate_service::SingleSignOn;

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
pub struct SignOn {
    /// The OpenID Connect provider; register PUBLIC_URL/sign-in/callback with it
    #[arg(long, env = "TOOLGATE_OIDC_ISSUER", value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,

    #[arg(long, env = "TOOLGATE_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,

    /// Better given in the variable, which other users cannot list
    #[arg(
        long,
        env = "TOOLGATE_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,

    /// GROUP=ROLE:SCOPE or GROUP=admin, where the group * is everyone; repeat it, or separate with semicolons
    #[arg(
        long,
        env = "TOOLGATE_OIDC_ROLE",
        value_name = "MAPPING",
        value_delimiter = ';',
        requires = "oidc_issuer"
    )]
    oidc_role: Vec<RoleMapping>,

    /// What to ask for beside openid; some providers need groups too
    #[arg(
        long,
        env = "TOOLGATE_OIDC_SCOPES",
        value_name = "NAMES",
        default_value = "email profile"
    )]
    oidc_scopes: String,

    #[arg(
        long,
        env = "TOOLGATE_OIDC_USERNAME_CLAIM",
        value_name = "NAME",
        default_value = "email"
    )]
    oidc_username_claim: String,

    #[arg(long, env = "TOOLGATE_OIDC_GROUPS_CLAIM", value_name = "NAME", default_value = "groups")]
    oidc_groups_claim: String,
}

impl SignOn {
    pub fn configured(&self) -> anyhow::Result<Option<SingleSignOn>> {
        let Some((issuer, client_id)) = self.oidc_issuer.as_ref().zip(self.oidc_client_id.clone())
        else {
            return Ok(None);
        };
        let url = url::Url::parse(issuer.trim()).context("--oidc-issuer must be a URL")?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(url.scheme() == "https" || is_local, "--oidc-issuer must use https://");
        let provider = toolgate_oidc::Provider {
            issuer: issuer.trim().into(),
            client_id,
            client_secret: self.oidc_client_secret.clone(),
            scopes: self
                .oidc_scopes
                .split([' ', ','])
                .filter(|name| !["", "openid"].contains(name))
                .map(Into::into)
                .collect(),
            username_claim: self.oidc_username_claim.clone(),
            groups_claim: self.oidc_groups_claim.clone(),
        };
        Ok(Some(SingleSignOn { provider: Arc::new(provider), mappings: self.oidc_role.clone() }))
    }
}
