use std::io::{IsTerminal, Write};

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use toolgate_domain::{Claims, Overwrite, ScopePath, limits};
use toolgate_http::Tls;
use toolgate_policy_file::PolicyFile;
use toolgate_service::{Config, Error, Service};

use crate::admin_token;
use crate::keys::Keys;
use crate::logging::Logging;
use crate::storage::{self, Location, Storage};

/// Run the server
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate serve --policy examples/acme.toml")]
pub struct Serve {
    /// Address and port; port 0 picks a free one
    #[arg(long, env = "TOOLGATE_LISTEN", default_value = "127.0.0.1:8484", value_name = "ADDR")]
    listen: String,
    /// Where people reach the server, for approval links and sign-in [default: http://ADDR]
    #[arg(long, env = "TOOLGATE_PUBLIC_URL", value_name = "URL", value_parser = origin)]
    public_url: Option<String>,

    #[command(flatten)]
    storage: Storage,

    /// Serve HTTPS with this PEM certificate and its chain; it is read again each minute
    #[arg(long, env = "TOOLGATE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// That certificate's PEM private key
    #[arg(long, env = "TOOLGATE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// PEM private keys, P-256 or RSA; the first signs and all are published [default: those in the data folder]
    #[arg(long, env = "TOOLGATE_SIGNING_KEY", value_name = "FILE", value_delimiter = ',')]
    signing_key: Vec<PathBuf>,

    /// Delete receipts after this many days; changes to policy always stay [default: keep them]
    #[arg(long, env = "TOOLGATE_KEEP_RECEIPTS", value_name = "DAYS", value_parser = clap::value_parser!(u16).range(1..))]
    keep_receipts: Option<u16>,
    /// Requests a second for each token; 0 turns the limit off
    #[arg(long, env = "TOOLGATE_RATE_LIMIT", default_value_t = 2000, value_name = "N")]
    rate_limit: u32,
    /// Policy file to apply if it is new or has changed; repeat it, or separate names with commas
    #[arg(long, env = "TOOLGATE_POLICY", value_name = "FILE", value_delimiter = ',', num_args = 1..)]
    policy: Vec<PathBuf>,
    /// Make each --policy scope match its file, even if that undoes edits made in other ways
    #[arg(long, env = "TOOLGATE_OVERWRITE_EDITS", value_parser = clap::builder::BoolishValueParser::new())]
    overwrite_edits: bool,
    /// Seconds that a signed policy token lives
    #[arg(long, env = "TOOLGATE_TOKEN_TTL", default_value_t = 900, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=limits::POLICY_TOKEN_LIFE.as_secs()))]
    token_ttl: u64,
    /// The tokens' `iss`
    #[arg(long, env = "TOOLGATE_ISSUER", default_value = Claims::DEFAULT_ISSUER)]
    issuer: String,
    /// The tokens' `aud`
    #[arg(long, env = "TOOLGATE_AUDIENCE", default_value = Claims::DEFAULT_AUDIENCE)]
    audience: String,
    #[command(flatten)]
    logging: Logging,

    #[command(flatten)]
    sign_on: crate::sign_on::SignOn,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        self.logging.start()?;
        let files = PolicyFile::read_all(&self.policy)?;
        let tls = self
            .tls_cert
            .as_ref()
            .zip(self.tls_key.as_ref())
            .map(|(certificate, key)| Tls::read(certificate, key))
            .transpose()?;
        // The usual soft limit, 1,024, would be reached before ours.
        let wanted = limits::CONNECTIONS as u64 + 256;
        if let Some(files) =
            rlimit::increase_nofile_limit(wanted).ok().filter(|files| *files < wanted)
        {
            tracing::warn!(
                files,
                wanted,
                "the limit on open files is low; raise it with ulimit -n"
            );
        }
        let listener = TcpListener::bind(&self.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another ADDRESS:PORT with --listen", self.listen)
        })?;
        let address = listener.local_addr()?;
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let data_dir = self.storage.data_dir()?;
        let location = self.storage.location(&data_dir)?;
        if matches!(location, Location::Postgres(url) if toolgate_postgres::is_unverified(url)) {
            tracing::warn!(
                "the database's identity is not checked; unless its network is private, add sslmode=verify-full to --database"
            );
        }
        let config = Config {
            keep_receipts: self
                .keep_receipts
                .map(|days| Duration::from_hours(u64::from(days) * 24)),
            single_sign_on: self.sign_on.configured()?,
            rate_limit: NonZeroU32::new(self.rate_limit),
            token_life: Duration::from_secs(self.token_ttl),
            public_url: self.public_url.clone().unwrap_or_else(|| url.clone()),
        };
        let keys = Keys::open(&data_dir, &self.signing_key, &self.issuer, &self.audience)?;
        tokio::spawn(Keys::follow(std::sync::Arc::downgrade(&keys)));
        let service = storage::service(&location, &data_dir, keys, &config)?;

        // Listen at once, so that probes and clients get 503 and not a refused connection.
        let routes = toolgate_rest::routes(service.clone())
            .merge(toolgate_graphql::routes(service.clone()))
            .merge(toolgate_console::routes(service.clone()));
        let mut server = tokio::spawn(toolgate_http::serve(
            listener,
            tls,
            routes,
            service.metrics(),
            stop_signal()?,
        ));
        let start = async {
            storage::load(&service, &location).await?;
            let token_file = data_dir.file(admin_token::FILE);
            let draft = data_dir.draft()?;
            let first = service.make_first_admin(&admin_token::FIRST_ADMIN.parse()?).await?;
            if let Some(token) = &first {
                draft.replace(&token_file, &format!("{}\n", token.secret))?;
            }
            let example =
                files.first().map_or_else(ScopePath::instance, |file| file.document.scope.clone());
            self.apply(&service, files).await?;
            service.open();
            tracing::info!(%address, store = location.describe(), "serving");
            // A link in a log would be anyone's to use.
            let console = match first.filter(|_| std::io::stdout().is_terminal()) {
                Some(token) => format!(
                    "{} (signs you in, once)",
                    service.make_sign_in_link(&token.credential.username).await?
                ),
                None => format!(
                    "{0}/ (for a sign-in link, run: toolgate admin-token --link {0}{1})",
                    config.public_url,
                    self.storage.flags(&data_dir)
                ),
            };
            // Nobody may be reading.
            let _ = std::io::stdout().write_all(
                banner(&url, &location.describe(), &console, &token_file, &example).as_bytes(),
            );
            anyhow::Ok(())
        };
        tokio::select! {
            started = start => started?,
            stopped = &mut server => return Ok(stopped?),
        }
        server.await?;
        let _ = tokio::time::timeout(Duration::from_secs(5), service.close()).await;
        tracing::info!("stopped");
        Ok(())
    }

    /// Applies all the files in one commit, or none.
    async fn apply(&self, service: &Service, files: Vec<PolicyFile>) -> anyhow::Result<()> {
        let overwrite = if self.overwrite_edits { Overwrite::Allow } else { Overwrite::Refuse };
        let applied = service.edit_as_operator(|plan| {
            files.iter().try_for_each(|file| plan.apply_changed_document(&file.document, overwrite))
        });
        match applied.await {
            Err(Error::Refused(refusal)) => {
                Err(toolgate_policy_file::Error::located(refusal.to_string()).into())
            }
            other => other.context("cannot apply the policy files"),
        }
    }
}

pub fn origin(text: &str) -> anyhow::Result<String> {
    let url = url::Url::parse(text.trim()).context("write it as https://toolgate.example.com")?;
    let is_origin =
        ["http", "https"].contains(&url.scheme()) && url.path() == "/" && url.query().is_none();
    anyhow::ensure!(is_origin, "give only http:// or https://, a host and a port");
    Ok(url.origin().ascii_serialization())
}

fn banner(url: &str, store: &str, console: &str, token_file: &Path, example: &ScopePath) -> String {
    let heading = format!(
        "Toolgate is listening on {url}\n  Store:       {store}\n  Console:     {console}\n"
    );
    if !token_file.exists() {
        return heading;
    }
    let token_file = token_file.display().to_string();
    let in_shell = token_file.replace('\'', r"'\''");
    format!(
        r#"{heading}  Admin token: {token_file}

Try it:
  curl -s {url}/graphql -H "Authorization: Bearer $(cat '{in_shell}')" \
    -d '{{"query": "{{ aiToolRules(fullPath: \"{example}\", actionType: DESTROY) {{ nodes {{ id localAccess }} }} }}"}}'
"#
    )
}

/// Completes at Ctrl-C or, on Unix, SIGTERM.
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(async move {
        #[cfg(unix)]
        let terminated = terminate.recv();
        #[cfg(not(unix))]
        let terminated = std::future::pending::<()>();
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminated => {}
        }
        tracing::info!("stopping");
    })
}
