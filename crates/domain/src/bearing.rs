//! Whether some rules have anything to say of a call, so that a plan need not judge it again under them.

use toolgate_matcher::{Lookup, Match, Part, PatternSet};

use crate::resolve::Subject;
use crate::split::Reading;
use crate::{RuleSet, SplitCall};

impl RuleSet {
    /// False only if the call's verdict is the same with and without these rules, in any context.
    pub(crate) fn bears_on(&self, call: &SplitCall) -> bool {
        let tool = call.call.tool.as_str();
        let (subject, crossings) =
            (Subject::named(tool), Reading::of(tool).map_or(&[][..], Reading::crossings));
        let on_arguments = |patterns: &PatternSet<_>| {
            let mut found = false;
            patterns.on_arguments(
                subject.lower_case(),
                &call.call.arguments,
                |_, _| Match::Yes,
                |_, _| found = true,
            );
            found || call.parts.iter().any(|part| has_match(patterns, part))
        };
        subject.has_rules_in(self)
            || crossings.iter().any(|crossing| crossing.subject().has_rules_in(self))
            || self.patterns().is_some_and(on_arguments)
    }
}

fn has_match<T>(patterns: &PatternSet<T>, part: &Part) -> bool {
    let lookup = Lookup::new(part);
    let mut found = patterns.allowing(&lookup, |_| true).is_some();
    // With no allow to cover the part, restrictions reach furthest.
    patterns.restricting(&lookup, false, |_| true, |_, _| found = true);
    found || part.inner.iter().any(|inner| has_match(patterns, inner))
}
