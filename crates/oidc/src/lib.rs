//! Single sign-on through OpenID Connect: the code flow, with PKCE.

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_domain::Identity;
use toolgate_ports::IdentityProvider;
use ureq::tls::{RootCerts, TlsConfig};

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;
type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

#[derive(Clone)]
pub struct Provider {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Beside `openid`.
    pub scopes: Vec<String>,
    pub username_claim: String,
    pub groups_claim: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

/// What the browser keeps, sealed, while it is with the provider.
#[derive(Serialize, Deserialize)]
struct Kept {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

fn http(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let config =
        ureq::Agent::config_builder().tls_config(tls).http_status_as_error(false).max_redirects(0);
    let agent: ureq::Agent = config.timeout_global(Some(Duration::from_secs(10))).build().into();
    let has_body = !request.body().is_empty();
    let (head, mut body) =
        if has_body { agent.run(request) } else { agent.run(request.map(drop)) }?.into_parts();
    Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
}

impl Provider {
    /// Discovered afresh each time, so that new keys are seen at once.
    fn client(&self, callback: &str) -> Result<Client> {
        let metadata =
            CoreProviderMetadata::discover(&IssuerUrl::new(self.issuer.clone())?, &http)?;
        let (id, secret) = (
            ClientId::new(self.client_id.clone()),
            self.client_secret.clone().map(ClientSecret::new),
        );
        Ok(CoreClient::from_provider_metadata(metadata, id, secret)
            .set_redirect_uri(RedirectUrl::new(callback.into())?))
    }

    fn start(&self, callback: &str) -> Result<(String, String)> {
        let (client, (challenge, verifier)) =
            (self.client(callback)?, PkceCodeChallenge::new_random_sha256());
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) = request
            .add_scopes(self.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url.into(), serde_json::to_string(&Kept { state, nonce, verifier })?))
    }

    fn identify(&self, callback: &str, kept: &str, state: &str, code: &str) -> Result<Identity> {
        let kept: Kept = serde_json::from_str(kept)?;
        if kept.state.secret() != state {
            return Err("the answer is to another sign-in; start again".into());
        }
        let client = self.client(callback)?;
        let tokens = client
            .exchange_code(AuthorizationCode::new(code.into()))?
            .set_pkce_verifier(kept.verifier)
            .request(&http)?;
        let token: IdToken<
            OtherClaims,
            CoreGenderClaim,
            CoreJweContentEncryptionAlgorithm,
            CoreJwsSigningAlgorithm,
        > = tokens.id_token().ok_or("it gave no ID token")?.to_string().parse()?;
        let verified = token.claims(&client.id_token_verifier(), &kept.nonce)?;
        if self.username_claim == "email" && verified.email_verified() == Some(false) {
            return Err("your e-mail address is not verified".into());
        }
        let claims = serde_json::to_value(verified)?;
        let name = claims.get(&self.username_claim).and_then(Value::as_str);
        let groups = claims
            .get(&self.groups_claim)
            .map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        Ok(Identity {
            subject: verified.subject().escape_debug().to_string(),
            username: name
                .ok_or_else(|| {
                    format!(
                        "the ID token has no `{}`; see --oidc-username-claim",
                        self.username_claim
                    )
                })?
                .parse()?,
            groups: groups.iter().filter_map(Value::as_str).map(Into::into).collect(),
        })
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let provider = self.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&provider))
            .await
            .map_err(|error| error.to_string())?;
        outcome.map_err(|error| {
            let causes =
                std::iter::successors(Some(&*error as &dyn Error), |error| (*error).source());
            format!(
                "the sign-in with the identity provider failed: {}",
                causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
            )
        })
    }
}

#[async_trait]
impl IdentityProvider for Provider {
    async fn begin(&self, callback: &str) -> Result<(String, String), String> {
        let callback = callback.to_owned();
        self.run(move |provider| provider.start(&callback)).await
    }

    async fn finish(
        &self,
        callback: &str,
        kept: &str,
        state: &str,
        code: &str,
    ) -> Result<Identity, String> {
        let [callback, kept, state, code] = [callback, kept, state, code].map(String::from);
        self.run(move |provider| provider.identify(&callback, &kept, &state, &code)).await
    }
}
