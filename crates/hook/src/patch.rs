//! Text that names files or URLs.

/// Every file that a patch adds, changes, deletes or moves to.
pub fn patched_files(patch: &str) -> Vec<&str> {
    const HEADERS: [&str; 4] =
        ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    patch
        .lines()
        .filter_map(|line| HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)))
        .map(str::trim)
        .collect()
}

/// Every URL in free text, less the punctuation around it.
pub fn urls_in(text: &str) -> Vec<&str> {
    let mut urls = Vec::new();
    for word in text.split_whitespace() {
        for (at, _) in word.match_indices("://").take(100) {
            let before = word
                .get(..at)
                .unwrap_or_default()
                .trim_end_matches(|c: char| c.is_ascii_alphabetic());
            urls.extend(word.get(before.len()..).map(|url| {
                url.trim_end_matches([',', ';', '.', '!', '?', ')', ']', '>', '"', '\'', '`'])
            }));
        }
    }
    urls
}
