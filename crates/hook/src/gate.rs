//! From an event to an answer.

use std::process::{Command, Stdio};
use std::rc::Rc;

use anyhow::{Context as _, Result};
use toolgate_client::spool::Spool;
use toolgate_client::{Config, Current, Disk, LocalSession, OnlineDecision, Passes};
use toolgate_domain::{
    Approvals, Basis, Call, Cause, Context, Decision, Holder, Judgement, Policy, Relevance, Report,
    SplitCall, Username, Verdict, visible,
};

use crate::answer::Answer;
use crate::event::{Event, Moment};
use crate::{Agent, safeguards, tools};

/// The argument with which the hook starts itself as the uploader.
pub const UPLOAD: &str = "upload-receipts";

pub fn judge(event: &Event) -> Result<Answer> {
    let session = LocalSession::new(
        Config::load()?,
        event.agent.into(),
        &event.session,
        &event.start_folder(),
    )?;
    if event.moment == Moment::SessionStart {
        // This fixes the scope and the workspace. Any fault is told at the first call.
        let _ = session.current();
        return Ok(Answer::NoOpinion);
    }
    let (config, current, disk) = (session.config(), session.current()?, Rc::new(Disk::default()));
    let calls = tools::calls(event, &current.workspace, &config.folders.home)?;
    let splits: Vec<_> = calls.iter().map(|call| call.split_among(Some(disk.clone()))).collect();
    let relevance = Relevance::to(&splits);
    let mut enforcer = current.enforcer(Some(&relevance))?;
    if splits.iter().any(|split| !split.parts.is_empty()) {
        let runs_commands = calls.iter().any(|call| call.tool == "run_command");
        enforcer = enforcer.under(safeguards::layer(
            event.agent,
            &config.folders,
            &disk,
            &relevance,
            runs_commands,
        ));
    }
    let (policy, context) = (enforcer.policy(), enforcer.context(chrono::Utc::now()));
    let (call, judgement) =
        strictest(policy, &context, &splits).context("the event holds no call")?;
    let mut decision = judgement.decision();
    if judgement.part.is_none() && !call.tool.starts_with("mcp__") {
        decision.reason = decision.reason.replacen(
            &format!("`{}`", call.tool),
            &format!("`{}`", visible(&event.tool)),
            1,
        );
    }
    if decision.basis == Basis::Degraded {
        decision.reason += " The Toolgate server or its store is away; see `toolgate doctor`.";
    }
    let passes = Passes::new(config);

    if event.moment == Moment::BeforePrompt {
        let was_approved = decision.verdict == Verdict::Ask && passes.has(call);
        return Ok(if was_approved {
            Answer::Allow(decision.reason)
        } else {
            answer(event, call, decision)
        });
    }
    if decision.verdict == Verdict::Ask && (!event.can_ask || current.has_approvals) {
        let online = Call {
            links: disk.links.take(),
            request_approval: !event.can_ask,
            needs_approval: disk.has_listed.get() || is_own_doubt(call, &judgement),
            ..call.clone()
        };
        match consult(&session, &current, &online, &mut decision) {
            Some(online) if online.verdict == Verdict::Deny => {
                return Ok(Answer::Deny(online.reason));
            }
            Some(online) => {
                if online.verdict == Verdict::Allow || event.can_ask {
                    passes.leave(call)?;
                }
                return Ok(answer(event, call, online));
            }
            None => {}
        }
    }
    // The MCP proxy may see this call next, which it will only if the person agrees.
    if decision.verdict == Verdict::Ask && event.can_ask && call.tool.starts_with("mcp__") {
        passes.leave(call)?;
    }

    let answer = answer(event, call, decision.clone());
    let claims = enforcer.token().claims();
    let report = Report {
        agent: event.agent.to_string(),
        agent_tool: Some(event.tool.chars().take(255).collect()),
        agent_mode: event.mode.clone(),
        left_to_agent: answer == Answer::NoOpinion,
        received_at: None,
    };
    let spool = Spool::new(config, &claims.sub);
    let spooled = spool.record(&enforcer, &context, &judgement, &decision, report);
    if !spool.has_uploader() {
        start_uploader(&claims.sub);
    }
    spooled?;
    Ok(answer)
}

/// The event's own call, and the judgement that decides it.
fn strictest<'a>(
    policy: &'a Policy,
    context: &Context,
    splits: &'a [SplitCall<'a>],
) -> Option<(&'a Call, Judgement<'a>)> {
    // Of the ways to read an MCP name, a registered tool is the one meant.
    let own =
        splits.iter().find(|split| policy.tool(&split.call.tool).is_some()).or(splits.first())?;
    let judge = |split| policy.judge(split, context, &Approvals::default());
    let others = splits.iter().filter(|split| !std::ptr::eq(*split, own)).map(judge);
    let restricted = others.filter(|other| {
        matches!(other.ruling.cause, Cause::Rule | Cause::Uncertain)
            && other.ruling.verdict > Verdict::Allow
    });
    let stricter = |so_far: Judgement<'a>, other: Judgement<'a>| {
        if other.ruling.verdict >= so_far.ruling.verdict { other } else { so_far }
    };
    Some((own.call, restricted.fold(judge(own), stricter)))
}

/// Whether the ask rests on something that the server will not see in the call.
fn is_own_doubt(call: &Call, judgement: &Judgement) -> bool {
    let mut rules = judgement.parts.iter().filter_map(|judged| judged.ruling?.rule);
    !std::ptr::eq(call, judgement.call.call) || rules.any(|rule| *rule.holder == Holder::Enforcer)
}

/// The server's decision, for which it keeps the receipt. With none, `local` says why.
fn consult(
    session: &LocalSession,
    current: &Current,
    call: &Call,
    local: &mut Decision,
) -> Option<Decision> {
    let why = match session.consult(current, call) {
        Ok(OnlineDecision { mut decision, approval, receipt: Some(_) }) => {
            if let Some(approval) = approval {
                let reason = if call.needs_approval { &local.reason } else { &decision.reason };
                decision.reason = format!("{reason} {}", approval.instructions());
            }
            return Some(decision);
        }
        Ok(_) => "the server cannot reach its store".into(),
        Err(error) => error.to_string(),
    };
    if call.request_approval {
        local.reason += &format!(" It cannot be approved now: {why}.");
    }
    None
}

fn answer(event: &Event, call: &Call, Decision { verdict, basis, reason, .. }: Decision) -> Answer {
    match verdict {
        Verdict::Deny => Answer::Deny(reason),
        Verdict::Ask => Answer::Ask(reason),
        Verdict::Allow
            if matches!(basis, Basis::Rule | Basis::Approval)
                && !prompt_means_more(event, call) =>
        {
            Answer::Allow(reason)
        }
        Verdict::Allow => Answer::NoOpinion,
    }
}

/// Whether the agent's prompt is about something that the policy did not judge: a question or a
/// plan, a change in plan mode, or leaving its sandbox.
fn prompt_means_more(event: &Event, call: &Call) -> bool {
    let changes_files = ["edit_file", "create_file_with_contents"].contains(&call.tool.as_str());
    let escalates = match event.agent {
        Agent::Codex => {
            event.moment == Moment::BeforePrompt
                && event.input.get("description").is_some_and(|why| !why.is_null())
        }
        _ => event.input.get("dangerouslyDisableSandbox").is_some_and(|flag| *flag != false),
    };
    call.tool == tools::BOOKKEEPING
        || (changes_files && event.mode.as_deref() == Some("plan"))
        || escalates
}

/// It outlives the hook, and holds none of the agent's pipes.
fn start_uploader(user: &Username) {
    let Ok(program) = std::env::current_exe() else { return };
    let mut uploader = Command::new(program);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut uploader, 0);
    // If it does not start, the next call tries again.
    let _ = uploader
        .args([UPLOAD, user.as_str()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
