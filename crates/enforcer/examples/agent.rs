//! Opens a session, then decides offline:
//!
//! ```sh
//! TOOLGATE_URL=http://127.0.0.1:8484 TOOLGATE_TOKEN=tga_… \
//!   cargo run -p toolgate-enforcer --example agent -- acme 'git status' 'git push -f'
//! ```

use std::env;
use std::error::Error;

use serde_json::json;
use toolgate_enforcer::{Call, Enforcer, Verifier};

#[derive(serde::Deserialize)]
struct Session {
    token: String,
    bundle: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("TOOLGATE_URL").map_err(|_| "set TOOLGATE_URL")?;
    let secret = env::var("TOOLGATE_TOKEN").map_err(|_| "set TOOLGATE_TOKEN to an agent token")?;
    let scope = env::args().nth(1).ok_or("give a scope, then shell lines")?;

    let keys =
        ureq::get(format!("{url}/.well-known/jwks.json")).call()?.body_mut().read_to_string()?;
    let request = ureq::post(format!("{url}/v1/sessions"))
        .header("authorization", format!("Bearer {secret}"));
    let reply = request.send(json!({ "scope": scope, "bundle": true }).to_string())?;
    let session: Session = serde_json::from_reader(reply.into_body().into_reader())?;

    let now = chrono::Utc::now();
    let enforcer =
        Enforcer::new(Verifier::new(&keys)?.verify(&session.token, now)?, &session.bundle)?;

    let mut tools = vec!["run_command", "read_file", "dismiss_vulnerability"];
    enforcer.filter(&mut tools, |name| name, now);
    println!("Shown to the model: {tools:?}");
    for line in env::args().skip(2) {
        let decision = enforcer.decide(&Call::shell(&line), now);
        println!("{}: {}", decision.verdict, decision.reason);
    }
    Ok(())
}
