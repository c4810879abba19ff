use toolgate_domain::Username;
use toolgate_service::Config;

use crate::keys::Keys;
use crate::storage::{self, Storage};

pub const FILE: &str = "admin-token";
pub const FIRST_ADMIN: &str = "admin";

/// Make a new admin token, on the server's host
///
/// Takes the same --data-dir and --database as the server, which may keep running.
/// Prints the token and writes it to DIR/admin-token.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate admin-token --revoke-others\n  toolgate admin-token --link"
)]
pub struct AdminToken {
    #[command(flatten)]
    storage: Storage,
    /// Whose token it is; they are created or made an admin if need be
    #[arg(long, default_value = FIRST_ADMIN)]
    username: Username,
    /// Also revoke that user's other personal tokens
    #[arg(long)]
    revoke_others: bool,

    /// Make no token; print a link that signs one browser in to the console at this URL [default: http://127.0.0.1:8484]
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "http://127.0.0.1:8484", conflicts_with = "revoke_others", value_parser = crate::serve::origin)]
    link: Option<String>,

    /// Print the token or link as JSON
    #[arg(long)]
    json: bool,
}

impl AdminToken {
    pub async fn run(self) -> anyhow::Result<()> {
        let data_dir = self.storage.data_dir()?;
        let location = self.storage.existing_location(&data_dir)?;
        let service = storage::service(
            &location,
            &data_dir,
            Keys::none(&data_dir),
            &Config { public_url: self.link.clone().unwrap_or_default(), ..Config::default() },
        )?;
        storage::load(&service, &location).await?;

        let print = |key: &str, text: &str| {
            println!(
                "{}",
                if self.json { serde_json::json!({ key: text }).to_string() } else { text.into() }
            )
        };
        if self.link.is_some() {
            print("link", &service.make_sign_in_link(&self.username).await?);
            service.close().await;
            return Ok(());
        }

        let (draft, file) = (data_dir.draft()?, data_dir.file(FILE));
        let token = service.make_admin_token(&self.username, self.revoke_others).await?;
        service.close().await;
        draft.replace(&file, &format!("{}\n", token.secret))?;
        eprintln!("Made a token for {} and wrote it to {}.", self.username, file.display());
        print("token", &token.secret);
        Ok(())
    }
}
