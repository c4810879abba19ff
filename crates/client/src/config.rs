//! Which server to call, and as whom: the managed file, then the environment, then the saved login.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use toolgate_domain::{Claims, ScopePath};
use url::{Host, Url};

use crate::{Error, Result, files};

#[derive(Debug, Clone)]
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    /// Where a server on this machine keeps its secrets by default.
    pub server_data: PathBuf,
}

impl Folders {
    pub const MANAGED: &str = if cfg!(target_os = "macos") {
        "/Library/Application Support/Toolgate/config.json"
    } else {
        "/etc/toolgate/config.json"
    };

    pub fn find() -> Result<Self> {
        let base = etcetera::choose_base_strategy()
            .map_err(|_| Error::Config("there is no home folder; set HOME".into()))?;
        Ok(Self {
            home: base.home_dir().into(),
            config: base.config_dir().join("toolgate"),
            state: base.state_dir().unwrap_or_else(|| base.cache_dir()).join("toolgate"),
            server_data: base.data_dir().join("toolgate"),
        })
    }

    pub fn login(&self) -> PathBuf {
        self.config.join("login.json")
    }
}

/// What the saved login, the managed file or the environment says.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Saved {
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    pub scope: Option<ScopePath>,
    /// A JWK set. With it, no other key is trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_http: Option<bool>,
}

impl Saved {
    pub fn read(file: &Path) -> Result<Self> {
        let Some(bytes) = files::read(file)? else { return Ok(Self::default()) };
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(json).map_err(|error| {
            Error::Config(format!(
                "{} is not valid UTF-8 JSON for Toolgate: {error}",
                file.display()
            ))
        })
    }

    pub fn from_environment() -> Result<Self> {
        let get = |name: &str| {
            Some(std::env::var(name).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let scope = get("TOOLGATE_SCOPE").map(|text| text.parse()).transpose();
        Ok(Self {
            url: get("TOOLGATE_URL"),
            token: get("TOOLGATE_TOKEN"),
            scope: scope.map_err(|error| Error::Config(format!("TOOLGATE_SCOPE: {error}")))?,
            keys: None,
            issuer: get("TOOLGATE_ISSUER"),
            audience: get("TOOLGATE_AUDIENCE"),
            allow_http: get("TOOLGATE_ALLOW_HTTP")
                .map(|text| text == "1" || text.eq_ignore_ascii_case("true")),
        })
    }
}

#[derive(Debug, Clone)]
pub struct Config {
    pub folders: Folders,
    /// With no final slash.
    pub url: String,
    pub agent_token: Option<String>,
    /// Only ever from the environment, since agents can read files.
    pub personal_token: Option<String>,
    /// Overrides the git remote.
    pub forced_scope: Option<ScopePath>,
    /// For a folder whose remote names no scope.
    pub fallback_scope: Option<ScopePath>,
    /// An admin's: no scope outside it is used.
    pub bound_scope: Option<ScopePath>,
    pub pinned_keys: Option<String>,
    pub issuer: String,
    pub audience: String,
}

impl Config {
    pub fn load() -> Result<Self> {
        Self::load_with(Saved::from_environment()?)
    }

    /// With `given` in the place of the environment.
    pub fn load_with(given: Saved) -> Result<Self> {
        let folders = Folders::find()?;
        let (managed, login) =
            (Saved::read(Folders::MANAGED.as_ref())?, Saved::read(&folders.login())?);
        Self::resolve(folders, managed, given, login)
    }

    fn resolve(folders: Folders, managed: Saved, given: Saved, login: Saved) -> Result<Self> {
        let no_server = || {
            Error::Config("no server is set; run `toolgate login --url URL`, or set TOOLGATE_URL and TOOLGATE_TOKEN".into())
        };
        let url = parse_url(
            managed
                .url
                .as_ref()
                .or(given.url.as_ref())
                .or(login.url.as_ref())
                .ok_or_else(no_server)?,
        )?;
        // A login says nothing of any other server, and its token goes to none.
        let is_same_server = login
            .url
            .as_deref()
            .is_some_and(|saved| parse_url(saved).is_ok_and(|saved| saved == url));
        let login = if is_same_server { login } else { Saved::default() };
        let sources = [&managed, &given, &login];
        if url.scheme() == "http"
            && !is_loopback(&url)
            && sources.iter().find_map(|source| source.allow_http) != Some(true)
        {
            let fix = "use https://, or set TOOLGATE_ALLOW_HTTP=1 on a network that you trust";
            return Err(Error::Config(format!("{url} would send tokens unencrypted; {fix}")));
        }
        let first = |field: fn(&Saved) -> &Option<String>| {
            sources.iter().find_map(|source| field(source).clone())
        };
        let is_personal = |token: &String| token.starts_with("tgp_");
        let bound_scope = managed.scope.clone();
        let is_in_bounds =
            |scope: &ScopePath| bound_scope.as_ref().is_none_or(|bound| bound.contains(scope));
        Ok(Self {
            url: url.as_str().trim_end_matches('/').into(),
            agent_token: sources
                .iter()
                .find_map(|source| source.token.clone().filter(|token| !is_personal(token))),
            personal_token: given.token.clone().filter(is_personal),
            forced_scope: given.scope.clone().filter(|_| bound_scope.is_none()),
            fallback_scope: login.scope.clone().filter(is_in_bounds).or(bound_scope.clone()),
            pinned_keys: sources
                .iter()
                .find_map(|source| source.keys.as_ref())
                .map(ToString::to_string),
            issuer: first(|source| &source.issuer).unwrap_or(Claims::DEFAULT_ISSUER.into()),
            audience: first(|source| &source.audience).unwrap_or(Claims::DEFAULT_AUDIENCE.into()),
            bound_scope,
            folders,
        })
    }

    /// The scope for a command that names none.
    pub fn default_scope(&self) -> Option<ScopePath> {
        self.forced_scope.clone().or(self.fallback_scope.clone())
    }

    pub fn agent_token(&self) -> Result<&str> {
        let missing = || {
            Error::Config(format!("there is no agent token for {}; run `toolgate login`", self.url))
        };
        self.agent_token.as_deref().ok_or_else(missing)
    }

    /// Where this server's policy and receipts are kept.
    pub fn state(&self) -> PathBuf {
        self.folders.state.join(files::name_for(&[&self.url]))
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.query().is_none()
    };
    let url = Url::parse(text).ok().filter(is_plain);
    url.ok_or_else(|| {
        Error::Config("the server's URL must look like https://toolgate.example.com".into())
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolve(managed: Value, given: Value) -> Result<Config> {
        let login =
            json!({ "url": "https://a.example/", "token": "tga_saved", "scope": "acme/team" });
        let [managed, given, login] =
            [managed, given, login].map(|source| serde_json::from_value(source).unwrap());
        let [home, config, state, server_data] = Default::default();
        Config::resolve(Folders { home, config, state, server_data }, managed, given, login)
    }

    #[test]
    fn a_saved_token_goes_only_to_its_own_server() {
        let token = |given| resolve(json!({}), given).unwrap().agent_token;
        assert_eq!(
            token(json!({ "url": "https://A.example:443", "token": "tgp_x" })).unwrap(),
            "tga_saved"
        );
        assert_eq!(token(json!({ "url": "https://b.example" })), None);
    }

    #[test]
    fn the_managed_file_outranks_the_environment() {
        let managed =
            json!({ "url": "https://a.example", "scope": "acme", "keys": { "keys": [] } });
        let config =
            resolve(managed, json!({ "url": "https://b.example", "scope": "other" })).unwrap();
        assert_eq!(
            (config.url.as_str(), config.forced_scope, config.pinned_keys.is_some()),
            ("https://a.example", None, true)
        );
        assert_eq!(config.fallback_scope.unwrap().as_str(), "acme/team");
    }

    #[test]
    fn plain_http_is_for_loopback_unless_allowed() {
        let works = |given| resolve(json!({}), given).is_ok();
        assert!(
            works(json!({ "url": "http://[::1]:1" }))
                && works(json!({ "url": "http://b.example", "allow_http": true }))
        );
        assert!(!works(json!({ "url": "http://b.example" })));
    }
}
