//! Small pieces that several pages use.

use maud::{Markup, html};
use toolgate_domain::{Access, Outcome, Timestamp, Verdict, visible};

use crate::visit::Visit;

const PAGE_ROWS: usize = 200;

pub fn access_name(access: Access) -> &'static str {
    match access {
        Access::Allow => "Allow",
        Access::AskUnlessAuto => "Ask unless auto",
        Access::Ask => "Ask",
        Access::Deny => "Deny",
    }
}

pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Allow => "Allow",
        Outcome::AutoMode => "Auto mode",
        Outcome::Ask => "Ask",
        Outcome::Deny => "Deny",
    }
}

pub fn badge(class: &str, words: &str) -> Markup {
    html! { span class={ "badge " (class) } { (words) } }
}

pub fn verdict(verdict: Verdict) -> Markup {
    badge(verdict.as_str(), crate::layout::sentence(verdict.as_str()).trim_end_matches('.'))
}

/// Someone's text, with each invisible or direction-changing character marked.
pub fn shown(text: &str) -> Markup {
    let is_hidden = |c: char| {
        c != '\n'
            && !matches!(c, ' '..='~')
            && visible(c.encode_utf8(&mut [0; 4])).starts_with('\\')
    };
    html! {
        @for piece in text.split_inclusive(is_hidden) {
            @match piece.chars().next_back().filter(|last| is_hidden(*last)) {
                Some(hidden) => { (piece.trim_end_matches(hidden)) mark { (format!("U+{:04X}", u32::from(hidden))) } }
                None => (piece),
            }
        }
    }
}

/// Text in which backticks quote code, as in a reason or a rule's target.
pub fn with_code(text: &str) -> Markup {
    if text.matches('`').count() != 2 && text.matches('`').count() != 4 {
        return shown(text);
    }
    html! { @for (at, piece) in text.split('`').enumerate() { @if at % 2 == 1 { code { (shown(piece)) } } @else { (shown(piece)) } } }
}

pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%Y-%m-%d %H:%M")) " UTC" } }
}

pub fn count(number: i64) -> String {
    let digits = number.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

pub fn empty(words: &str) -> Markup {
    html! { p.empty { (words) } }
}

/// `rows` are `tr`s. With none, `otherwise` is shown.
pub fn table(headings: &[&str], rows: Markup, otherwise: &str) -> Markup {
    if rows.0.is_empty() {
        return empty(otherwise);
    }
    html! { .table tabindex="0" { table { thead { tr { @for heading in headings { th scope="col" { (heading) } } } } tbody { (rows) } } } }
}

pub fn field(label: &str, control: Markup) -> Markup {
    html! { label.field { span { (label) } (control) } }
}

pub fn select<V: AsRef<str>, W: AsRef<str>>(
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = (V, W)>,
) -> Markup {
    html! { select name=(name) { @for (value, words) in options { option value=(value.as_ref()) selected[value.as_ref() == chosen] { (words.as_ref()) } } } }
}

impl Visit {
    /// A form that narrows this page.
    pub fn filters(&self, controls: Markup) -> Markup {
        html! {
            form.filters role="search" action=(self.path) {
                @for name in ["scope", "mine"] { @if let Some(value) = self.query.given(name) { input type="hidden" name=(name) value=(value); } }
                (controls)
                button { "Filter" }
            }
        }
    }

    pub fn text_filter(&self, label: &str, name: &str, kind: &str) -> Markup {
        field(label, html! { input type=(kind) name=(name) value=(self.query.text(name)); })
    }

    pub fn choice_filter<'v>(
        &self,
        label: &str,
        name: &str,
        values: impl IntoIterator<Item = &'v str>,
    ) -> Markup {
        let options = values.into_iter().map(|value| (value, value.replace('_', " ")));
        field(
            label,
            select(name, self.query.text(name), [("", "Any".into())].into_iter().chain(options)),
        )
    }

    pub fn search(&self) -> Markup {
        self.filters(self.text_filter("Search", "search", "search"))
    }

    /// Whether the page's search, if it has one, finds the text.
    pub fn finds(&self, text: impl FnOnce() -> String) -> bool {
        self.query
            .given("search")
            .is_none_or(|wanted| text().to_lowercase().contains(&wanted.to_lowercase()))
    }

    /// This page's share of the items, and links to the rest.
    pub fn paged<T>(&self, items: impl Iterator<Item = T>) -> (Vec<T>, Markup) {
        let page: usize = self.query.text("page").parse().unwrap_or(0);
        let mut rows: Vec<T> =
            items.skip(page.saturating_mul(PAGE_ROWS)).take(PAGE_ROWS + 1).collect();
        let has_more = rows.len() > PAGE_ROWS;
        rows.truncate(PAGE_ROWS);
        let to = |page: usize| self.here(&[("page", &page.to_string())]);
        let links = html! {
            p.pager {
                @if page > 0 { a.button href=(to(page - 1)) { "Previous" } }
                @if has_more { a.button href=(to(page + 1)) { "Next" } }
            }
        };
        (rows, links)
    }
}
