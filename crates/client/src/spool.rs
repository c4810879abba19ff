//! Receipts that wait on disk for upload.
//!
//! Writers append under a shared lock. The one uploader takes the lock alone to move the file
//! aside, sends it, and removes it. The server keeps each id once, so sending again is harmless.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;
use toolgate_domain::{Context, Decision, Judgement, Receipt, Report, Username, Verdict, limits};
use toolgate_enforcer::Enforcer;

use crate::{Api, Config, Error, Result, files, lease, session};

/// Of each of the two files: some 20,000 receipts.
pub const MOST_BYTES: u64 = 16 << 20;
const POLL: Duration = Duration::from_millis(250);
/// How long the uploader stays for more receipts, and for a server that is away.
const LINGER: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(20);

pub struct Spool(PathBuf);

impl Spool {
    pub fn new(config: &Config, user: &Username) -> Self {
        Self(config.state().join("spool").join(user.as_str()))
    }

    /// Adds the receipt for a decision. Nothing may run unrecorded, but a deny stands without its receipt.
    pub fn record(
        &self,
        enforcer: &Enforcer,
        context: &Context,
        judgement: &Judgement,
        decision: &Decision,
        report: Report,
    ) -> Result<()> {
        let origin = enforcer.token().claims().origin();
        // `Uuid::now_v7` would first seed a generator, which a hook uses once.
        let mut random = [0; 10];
        getrandom::fill(&mut random).map_err(|error| Error::Config(error.to_string()))?;
        let millis = context.now.timestamp_millis().unsigned_abs();
        let mut receipt = Receipt::new(
            uuid::Builder::from_unix_timestamp_millis(millis, &random).into_uuid(),
            origin,
            enforcer.policy(),
            context,
            judgement,
            decision,
        );
        receipt.details.report = Some(report);
        self.add(&receipt)
            .or_else(|error| if decision.verdict == Verdict::Deny { Ok(()) } else { Err(error) })
    }

    fn add(&self, receipt: &Receipt) -> Result<()> {
        let _shared = files::lock(&self.0.join("write.lock"), File::lock_shared)?;
        let path = self.0.join("waiting");
        let mut file = files::open_to_append(&path)?;
        if file.metadata().map_err(Error::in_file(&path))?.len() >= MOST_BYTES {
            return Err(Error::Config(
                "too many receipts are waiting for the server; run `toolgate doctor`".into(),
            ));
        }
        // One write, after a line break that ends whatever a killed writer left.
        let line =
            serde_json::to_string(receipt).map_err(|error| Error::Config(error.to_string()))?;
        file.write_all(format!("\n{line}\n").as_bytes()).map_err(Error::in_file(&path))
    }

    pub fn waiting_bytes(&self) -> u64 {
        ["waiting", "sending"]
            .iter()
            .filter_map(|name| fs::metadata(self.0.join(name)).ok())
            .map(|file| file.len())
            .sum()
    }

    /// The uploader's lock, unless another process has it.
    fn uploader_turn(&self) -> Result<Option<File>> {
        let file = files::open_to_append(&self.0.join("upload.lock"))?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    pub fn has_uploader(&self) -> bool {
        self.uploader_turn().is_ok_and(|turn| turn.is_none())
    }

    /// Uploads until nothing has been sent for a while. Returns at once if another process is at it.
    pub fn keep_uploading(&self, config: &Config) -> Result<()> {
        let api = Api::new(&config.url, config.agent_token()?, DEADLINE);
        // A hook that wrote just before the lock was let go started no uploader.
        while self.waiting_bytes() > 0 {
            let Some(_turn) = self.uploader_turn()? else { break };
            let mut last_sent = Instant::now();
            while last_sent.elapsed() < LINGER && self.0.exists() {
                match self.send_file(&api) {
                    Ok(true) => last_sent = Instant::now(),
                    Err(error) if last_sent.elapsed() + POLL * 2 >= LINGER => return Err(error),
                    Ok(false) | Err(_) => {}
                }
                std::thread::sleep(POLL);
            }
            session::tidy(config);
        }
        Ok(())
    }

    /// Uploads what waits now, unless another process is at it.
    pub fn upload(&self, config: &Config) -> Result<()> {
        if let Some(_turn) = self.uploader_turn()? {
            let api = Api::new(&config.url, config.agent_token()?, DEADLINE);
            while self.send_file(&api)? {}
        }
        Ok(())
    }

    /// Says whether there was anything to send.
    fn send_file(&self, api: &Api) -> Result<bool> {
        let (waiting, sending) = (self.0.join("waiting"), self.0.join("sending"));
        if !sending.exists() && waiting.exists() {
            let _alone = files::lock(&self.0.join("write.lock"), File::lock)?;
            fs::rename(&waiting, &sending).map_err(Error::in_file(&waiting))?;
        }
        let Some(bytes) = files::read(&sending)? else { return Ok(false) };
        // A line that is cut short is from a hook that was killed before it answered.
        let mut receipts: Vec<Receipt> = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        receipts.sort_by_key(|receipt| receipt.session);
        let mut refused = Vec::new();
        for of_session in receipts.chunk_by(|a, b| a.session == b.session) {
            let has_calls = of_session.iter().any(|receipt| receipt.call.is_some());
            for batch in of_session.chunks(if has_calls { 32 } else { limits::RECEIPTS_PER_UPLOAD })
            {
                match send(api, batch) {
                    // It will never be taken, and must not hold up the rest.
                    Err(Error::Refused { status: 400 | 404 | 413, .. }) => refused.extend(batch),
                    outcome => outcome?,
                }
            }
        }
        if !refused.is_empty() {
            let name = format!(
                "refused-{}.json",
                refused.first().map(|receipt| receipt.id).unwrap_or_default()
            );
            files::write_whole(&self.0.join("refused").join(name), json!(refused).to_string())?;
        }
        files::remove_older(&self.0.join("refused"), session::KEPT_FOR);
        fs::remove_file(&sending).map(|()| true).map_err(Error::in_file(&sending))
    }
}

/// Receipts of a session that has ended go under a new one in the same scope.
fn send(api: &Api, batch: &[Receipt]) -> Result<()> {
    let Some(first) = batch.first() else { return Ok(()) };
    let post = |session| api.post(&format!("/v1/sessions/{session}/receipts"), &batch);
    match post(first.session) {
        Err(error) if error.is_not_found() => post(
            lease::open(api, std::slice::from_ref(&first.scope), "late receipts", &json!(false))?
                .id,
        ),
        outcome => outcome,
    }
}
