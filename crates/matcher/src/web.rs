//! URLs, parsed as WHATWG does, and the patterns on them.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::index::{Key, Keys};
use crate::pattern::Fault;

#[derive(Debug)]
pub struct WebAddress {
    url: Url,
    /// The host and path as deny and ask patterns compare them.
    pub plain_host: String,
    plain_segments: Vec<String>,
    /// Other parsers would read another host from it.
    is_ambiguous: bool,
    /// A server that decodes its path could end up outside that path.
    can_climb: bool,
}

impl WebAddress {
    /// Gives nothing for a URL that does not parse or has no host.
    pub fn new(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let (plain_segments, can_climb) = plain_segments(url.path());
        let before_query = text.trim().split(['?', '#']).next().unwrap_or_default();
        let is_ambiguous = before_query.contains(|c: char| c == '\\' || c.is_control());
        Some(Self {
            plain_host: plain_host(url.host_str()?)?,
            plain_segments,
            is_ambiguous,
            can_climb,
            url,
        })
    }

    pub fn keys(&self) -> Keys {
        let words =
            self.plain_host.split('.').chain(self.plain_segments.iter().map(String::as_str));
        words.map(Key::word).collect()
    }
}

/// Schemes that WHATWG does not know keep their host as it was written, so parse it again.
fn plain_host(host: &str) -> Option<String> {
    Some(match Host::parse(host).ok()? {
        Host::Domain(name) => name.trim_end_matches('.').into(),
        Host::Ipv6(address) => {
            address.to_ipv4_mapped().map_or(format!("[{address}]"), |mapped| mapped.to_string())
        }
        Host::Ipv4(address) => address.to_string(),
    })
}

/// The path as the most lenient server would read it, and whether that took a `..`.
fn plain_segments(path: &str) -> (Vec<String>, bool) {
    let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let (mut segments, mut climbed) = (Vec::new(), false);
    for segment in decoded.split(['/', '\\']).filter_map(|segment| segment.split(';').next()) {
        match segment {
            "" | "." => {}
            ".." => climbed |= segments.pop().is_some(),
            _ => segments.push(segment.to_owned()),
        }
    }
    (segments, climbed)
}

#[derive(Debug)]
pub struct UrlPattern {
    /// `https` and its default port unless the pattern says otherwise.
    base: WebAddress,
    hosts: Hosts,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Hosts {
    One,
    Below,
    Any,
}

impl UrlPattern {
    pub fn new(text: &str) -> Result<Self, Fault> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let (hosts, rest) = match (rest.strip_prefix("*."), rest) {
            (Some(rest), _) => (Hosts::Below, rest),
            (None, "*") => (Hosts::Any, "any"),
            (None, _) => (Hosts::One, rest),
        };
        let why = if rest.contains('*') {
            "a * stands only for subdomains, as in *.example.com; a path already covers all beneath it"
        } else if rest.contains(['?', '#', '\\', ' '])
            || rest
                .split('/')
                .next()
                .is_some_and(|host| host.contains('@') || host.starts_with('.'))
        {
            "write only a host, with a port and a path if you like, as in docs.example.com/api"
        } else if let Some(base) = WebAddress::new(&format!("{scheme}://{rest}")) {
            return Ok(Self { base, hosts });
        } else {
            "it is not a host, such as example.com or *.example.com:8443"
        };
        Err(Fault::of(text, why))
    }

    pub fn keys(&self) -> Keys {
        if self.hosts == Hosts::Any { Keys::new() } else { self.base.keys() }
    }

    /// What every host that it matches ends with.
    pub fn host(&self) -> &str {
        if self.hosts == Hosts::Any { "" } else { &self.base.plain_host }
    }

    fn has_host(&self, ours: &str, theirs: &str) -> bool {
        match self.hosts {
            Hosts::One => ours == theirs,
            Hosts::Below => theirs
                .strip_suffix(ours)
                .is_some_and(|start| start.len() > 1 && start.ends_with('.')),
            Hosts::Any => true,
        }
    }

    /// As an allow pattern.
    pub fn covers(&self, address: &WebAddress) -> bool {
        let (ours, theirs) = (&self.base.url, &address.url);
        let folder = ours.path().trim_end_matches('/');
        let below = theirs
            .path()
            .strip_prefix(folder)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        (ours.scheme(), ours.port()) == (theirs.scheme(), theirs.port())
            && ours
                .host_str()
                .zip(theirs.host_str())
                .is_some_and(|(ours, theirs)| self.has_host(ours, theirs))
            && below
            && !address.is_ambiguous
            && (folder.is_empty() || !address.can_climb)
    }

    /// As a deny or ask pattern.
    pub fn matches(&self, address: &WebAddress) -> crate::Match {
        let on_host = self.has_host(&self.base.plain_host, &address.plain_host);
        let on_path = address.plain_segments.starts_with(&self.base.plain_segments);
        crate::Match::yes_if(on_host && on_path)
            .max(crate::Match::might_if(address.is_unclear() && (on_host || address.is_ambiguous)))
    }
}

impl WebAddress {
    /// Whether it could lead somewhere that its plain form does not show.
    pub fn is_unclear(&self) -> bool {
        self.is_ambiguous || self.can_climb
    }
}
