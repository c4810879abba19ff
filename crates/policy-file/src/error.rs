use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub file: String,
    /// Counted from 1; absent when the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None if self.file.is_empty() => f.write_str(&self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Every fault found, one a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Error(pub Vec<Fault>);

impl Error {
    /// A message that names its files and lines itself.
    pub fn located(message: String) -> Self {
        Self(vec![Fault { file: String::new(), line: None, message }])
    }

    /// Every result, or the faults of all.
    pub(crate) fn gather<T>(
        results: impl Iterator<Item = Result<T, Self>>,
    ) -> Result<Vec<T>, Self> {
        let mut faults = Vec::new();
        let found = results
            .filter_map(|result| result.map_err(|Self(more)| faults.extend(more)).ok())
            .collect();
        if faults.is_empty() { Ok(found) } else { Err(Self(faults)) }
    }
}
