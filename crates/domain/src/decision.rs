//! A verdict as it is told to a developer, a model or a program.

use std::fmt;

use serde::{Deserialize, Serialize};
use toolgate_matcher::Part;

use crate::{
    Access, Basis, Cause, Holder, Judgement, RuleId, RuleRef, Ruling, ScopePath, Username, Verdict,
    visible,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub verdict: Verdict,
    pub basis: Basis,
    /// It quotes the call, so it is never stored.
    pub reason: String,
    pub rule: Option<DecidingRule>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecidingRule {
    /// Absent for a personal rule, which has a user, and for an enforcer's own safeguard.
    pub scope: Option<ScopePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Username>,
    pub id: RuleId,
    pub target: String,
    pub access: Access,
}

impl From<RuleRef<'_>> for DecidingRule {
    fn from(RuleRef { holder, rule, access }: RuleRef) -> Self {
        let user = if let Holder::User(name) = holder { Some(name.clone()) } else { None };
        Self {
            scope: holder.scope().cloned(),
            user,
            id: rule.id(),
            target: rule.target.to_string(),
            access,
        }
    }
}

impl Judgement<'_> {
    pub fn decision(&self) -> Decision {
        let Ruling { verdict, rule, .. } = self.ruling;
        let subject = visible(self.part.map_or(&self.call.call.tool, |part| &part.text));
        let (gap, advice) = self.ruling.advice().map_or(("", ""), |advice| (" ", advice));
        let reason =
            ["`", &subject, "` ", &self.ruling.explain(self.part), ".", gap, advice].concat();
        Decision { verdict, basis: self.ruling.basis(), reason, rule: rule.map(Into::into) }
    }
}

impl<'p> Ruling<'p> {
    /// Why, as the rest of a sentence whose subject is the part, or with none the tool.
    pub fn explain(&self, part: Option<&Part>) -> String {
        let rule = fmt::from_fn(|f| {
            self.rule
                .map_or(Ok(()), |rule| write!(f, "rule on {} in {}", rule.rule.target, rule.holder))
        });
        let set_in = || {
            self.scope
                .map_or(String::new(), |scope| format!(" in {}", Holder::Scope(scope.clone())))
        };
        let fault =
            part.and_then(Part::fault).map_or(String::new(), |fault| format!("{fault}, so it "));
        let is_safeguard = self.rule.is_some_and(|rule| *rule.holder == Holder::Enforcer);
        let why = match (self.cause, self.rule.map(|rule| rule.access)) {
            (Cause::Rule, _) if is_safeguard => format!("is denied by {}", Holder::Enforcer),
            (Cause::Uncertain, _) if is_safeguard => {
                format!("{fault}might reach Toolgate's own files or commands, and needs approval")
            }
            (Cause::Rule, Some(Access::Allow)) => format!("is allowed by the {rule}"),
            (Cause::Rule, Some(Access::Deny)) => format!("is denied by the {rule}"),
            (Cause::Rule, _) => format!("needs approval under the {rule}"),
            (Cause::Uncertain, access) => {
                format!(
                    "{fault}might match the {} {rule}, and needs approval",
                    access.unwrap_or(Access::Ask)
                )
            }
            (Cause::Default, _) if self.verdict == Verdict::Allow => {
                format!("is allowed by default{}", set_in())
            }
            (Cause::Default, _) => {
                format!(
                    "needs approval: {}",
                    part.and_then(Part::fault)
                        .map_or("no rule allows it".into(), |fault| format!("it {fault}"))
                )
            }
            (Cause::Uncatalogued, _) => {
                "needs approval: it is not in the catalogue of tools".into()
            }
            (Cause::AutoMode, _) => format!("is allowed by auto mode, which is on{}", set_in()),
            (Cause::Approval, _) => "is allowed by an approval in this session".into(),
            (Cause::ClientPrompts, _) => {
                "needs approval: the client asks to be prompted for it".into()
            }
            (Cause::NotOffered, _) => "is not offered in this session or mode".into(),
            (Cause::Degraded, _) => "needs approval: the current policy cannot be read".into(),
        };
        if self.unattended {
            format!("{why}; nobody can approve in the background, so it is denied")
        } else {
            why
        }
    }

    /// What to do about it: the rule's own reason, if it has one.
    pub fn advice(&self) -> Option<&'p str> {
        let speaks = |rule: &RuleRef| {
            self.cause == Cause::Rule
                || (self.cause == Cause::Uncertain && *rule.holder != Holder::Enforcer)
        };
        let own = self.rule.filter(speaks).and_then(|rule| rule.rule.reason.as_deref());
        let plainly = "Write the call out plainly, with literal words, for a sure verdict.";
        own.or((self.cause == Cause::Uncertain).then_some(plainly))
    }
}
