//! Finds a checkout and its remote from its files, since `git` may be missing or may refuse.

use std::fs;
use std::path::{Path, PathBuf};

use toolgate_domain::ScopePath;

use crate::Config;

/// The root of the checkout that holds `folder`. A home folder under git is not a project.
pub fn checkout<'f>(folder: &'f Path, home: &Path) -> Option<&'f Path> {
    folder.ancestors().take_while(|above| *above != home).find(|above| above.join(".git").exists())
}

/// The scopes to try for a session in a checkout, best first.
pub fn wanted_scopes(config: &Config, checkout: Option<&Path>) -> Vec<ScopePath> {
    if let Some(forced) = &config.forced_scope {
        return vec![forced.clone()];
    }
    let remote = checkout.and_then(|root| fs::read(git_folder(root).join("config")).ok());
    let named = remote.and_then(|text| scope_of(remote_url(&String::from_utf8_lossy(&text))?));
    let named =
        named.filter(|scope| config.bound_scope.as_ref().is_none_or(|bound| bound.contains(scope)));
    let fallback = config.fallback_scope.as_ref();
    let is_nearer = |group: &ScopePath| {
        !group.is_instance() && fallback.is_none_or(|fallback| fallback.contains(group))
    };
    let mut wanted: Vec<_> = std::iter::successors(named, |scope| scope.parent().filter(is_nearer))
        .chain(fallback.cloned())
        .collect();
    wanted.dedup();
    wanted
}

/// A worktree's or a submodule's `.git` is a file that points to it.
fn git_folder(root: &Path) -> PathBuf {
    let pointer = fs::read_to_string(root.join(".git")).unwrap_or_default();
    let own = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
    own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim())
}

/// The URL of `origin`, else of the first remote.
fn remote_url(config: &str) -> Option<&str> {
    let (mut section, mut urls) = (String::new(), Vec::new());
    for line in config.lines().map(|line| line.trim_start_matches('\u{feff}').trim()) {
        if line.starts_with('[') {
            section = line.to_ascii_lowercase();
        } else if let Some((key, value)) = line.split_once('=')
            && section.starts_with("[remote ")
            && key.trim().eq_ignore_ascii_case("url")
        {
            urls.push((
                !section.contains("\"origin\""),
                value.split_whitespace().next()?.trim_matches('"'),
            ));
        }
    }
    urls.into_iter().min_by_key(|(is_other, _)| *is_other).map(|(_, url)| url)
}

fn scope_of(url: &str) -> Option<ScopePath> {
    let (_, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let path = path.trim_end_matches('/');
    // A name that cannot be a scope's, such as `.github`, still lies in its group.
    let mut path = path.strip_suffix(".git").unwrap_or(path);
    loop {
        match path.parse::<ScopePath>() {
            Ok(scope) => return Some(scope).filter(|scope| !scope.is_instance()),
            Err(_) => path = path.rsplit_once('/')?.0,
        }
    }
}

#[test]
fn remotes_as_people_have_them() {
    for url in [
        "git@git.example:Acme/API.git",
        "https://me:x@git.example/acme/api/",
        "\"ssh://git@git.example:22/acme/api.git\" # main",
        "gh:acme/api/.github",
    ] {
        let config = format!(
            "[remote \"fork\"]\r\n\turl = a:b/c\r\n[Remote \"origin\"]\r\n\tURL={url}\r\n[submodule \"x\"]\r\nurl = d:e"
        );
        assert_eq!(remote_url(&config).and_then(scope_of), "acme/api".parse().ok(), "{url}");
    }
    assert_eq!(scope_of("../elsewhere"), None);
}
