//! `tools/list`: what the server has, and what of it the client may see.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolgate_domain::{Definition, Digest, StrictJson, limits};

use crate::gate::Standing;
use crate::http;
use crate::proxy::{Proxy, Purpose};
use crate::wire::{self, tell_client};

const MOST_PAGES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Known {
    pub digest: Digest,
    /// Arguments that go in headers too: each header's name, and its argument's pointer.
    pub mirrored: Vec<(String, String)>,
    /// The server has not said since that its list changed.
    is_current: bool,
    is_reported: bool,
    /// Whether the client's list would hold it, as the client was last told.
    is_shown: bool,
}

/// By the server's own names.
#[derive(Default)]
pub struct Tools(HashMap<String, Known>);

impl Tools {
    pub fn get(&self, name: &str) -> Option<&Known> {
        self.0.get(name).filter(|known| known.is_current)
    }

    pub fn doubt(&mut self) {
        self.0.values_mut().for_each(|known| known.is_current = false);
    }
}

impl Proxy {
    fn is_shown(&self, standing: &Standing, name: &str, digest: Digest) -> bool {
        let tool = self.gate.tool_name(name);
        standing.enforcer.offers(&tool, chrono::Utc::now())
            && standing.enforcer.policy().broken_pin(&tool, Some(digest)).is_none()
    }

    /// Notes and reports a page of tools, and says which of them may be shown.
    fn learn(self: &Arc<Self>, result: &Value) -> Result<Vec<bool>> {
        let (standing, mut unreported, mut seen) =
            (self.gate.standing()?, Vec::new(), BTreeSet::new());
        let mut learn = |tool: &Value| {
            let name = wire::text_at(tool, "/name").context("a tool has no name")?;
            let Definition { text, digest } = Definition::of(tool);
            let is_shown = self.is_shown(&standing, name, digest);
            let known = &mut self.state().tools.0;
            if !seen.insert(name.to_owned()) || known.len() > 4 * limits::MCP_TOOLS_PER_GROUP {
                bail!("the server lists a tool twice, or too many tools");
            }
            if !known.get(name).is_some_and(|known| known.digest == digest && known.is_reported)
                && text.len() <= limits::TOOL_DEFINITION_BYTES
            {
                unreported.extend(text.parse::<Value>());
            }
            known.insert(
                name.into(),
                Known {
                    digest,
                    mirrored: http::mirrored(tool),
                    is_current: true,
                    is_reported: true,
                    is_shown,
                },
            );
            Ok(is_shown)
        };
        let shown = result
            .get("tools")
            .and_then(Value::as_array)
            .context("the server gave no list")?
            .iter()
            .map(&mut learn)
            .collect();
        if !unreported.is_empty() {
            let report = self.gate.report(unreported);
            self.spawn(|proxy| {
                if report(&proxy.gate).is_err() {
                    proxy.state().tools.0.values_mut().for_each(|known| known.is_reported = false);
                }
            });
        }
        shown
    }

    /// The answer without the tools that may not be shown; nothing if there are none.
    pub fn filter_list(
        self: &Arc<Self>,
        line: &[u8],
        result: &RawValue,
    ) -> Result<Option<Vec<u8>>> {
        let shown = self.learn(&serde_json::from_str::<StrictJson>(result.get())?.0)?;
        if !shown.contains(&false) {
            return Ok(None);
        }
        let filtered = wire::edited(line, "result", |members| {
            let tools: Vec<&RawValue> =
                serde_json::from_str(members.get("tools").map_or("[]", |raw| raw.get()))?;
            let kept: Vec<_> = tools
                .into_iter()
                .zip(shown)
                .filter_map(|(tool, is_shown)| is_shown.then_some(tool))
                .collect();
            let changes = [
                ("tools".into(), to_raw_value(&kept)?),
                ("cacheScope".into(), to_raw_value("private")?),
            ];
            members.extend(changes);
            Ok(())
        });
        Ok(Some(filtered?))
    }

    /// Lists the tools for the proxy's own use, in the era of the client's `call`.
    pub fn list_until_found(self: &Arc<Self>, name: &str, call: &Value) -> Result<()> {
        let mut params = serde_json::Map::new();
        if let Some(meta) = call.pointer("/params/_meta").and_then(Value::as_object) {
            params.insert(
                "_meta".into(),
                meta.iter()
                    .filter(|(key, _)| *key != "progressToken")
                    .map(|(key, value)| (key, value.clone()))
                    .collect(),
            );
        }
        for _ in 0..MOST_PAGES {
            let (id, (asker, answer)) =
                (json!(format!("toolgate-{}", uuid::Uuid::now_v7())), mpsc::channel());
            self.open(&id, Purpose::Own(asker), true).map_err(|why| anyhow!(why))?;
            let request =
                json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params });
            self.upstream.send(self, &request, &wire::line(&request));
            let page = answer.recv().ok().context("the server did not list its tools")?;
            self.learn(&page)?;
            match page
                .get("nextCursor")
                .filter(|cursor| !cursor.is_null() && self.state().tools.get(name).is_none())
            {
                Some(cursor) => params.insert("cursor".into(), cursor.clone()),
                None => break,
            };
        }
        Ok(())
    }

    /// Keeps the policy fresh, and tells the client when that changes its list.
    pub fn follow_policy(self: &Arc<Self>) {
        loop {
            std::thread::sleep(Duration::from_millis(500));
            if !self.gate.renew_if_late_by(Duration::ZERO) {
                continue;
            }
            let (standing, mut has_changed) = (self.gate.standing().ok(), false);
            for (name, known) in &mut self.state().tools.0 {
                let is_shown = standing
                    .as_ref()
                    .is_some_and(|standing| self.is_shown(standing, name, known.digest));
                has_changed |= std::mem::replace(&mut known.is_shown, is_shown) != is_shown;
            }
            if has_changed {
                self.announce_change();
            }
            if standing.is_none() {
                std::thread::sleep(Duration::from_secs(5));
            }
        }
    }

    fn announce_change(&self) {
        let subscribed = self
            .listeners()
            .into_iter()
            .map(|id| json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": id } }));
        let has_shaken_hands = self.state().handshake.is_some();
        for params in subscribed.chain(has_shaken_hands.then(|| json!({}))) {
            tell_client(&wire::line(
                &json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": params }),
            ));
        }
    }
}
