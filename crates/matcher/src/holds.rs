//! What kinds of byte a text holds. Words are too short for a search to be worth starting, so
//! one pass over a table answers every such question.

#[derive(Debug, Clone, Copy)]
pub struct Holds(u8);

impl Holds {
    /// The mark of a wildcard or an expansion.
    pub const MARK: Self = Self(1);
    /// Upper case, or anything beyond ASCII.
    pub const CAPITAL: Self = Self(2);
    pub const SLASH: Self = Self(4);
    /// What separates the words or the commands of a script, or a setting from its value.
    pub const SCRIPT: Self = Self(8);
    /// What a path may follow inside a word.
    pub const SEPARATOR: Self = Self(16);

    const KINDS: [(Self, &[u8]); 4] = [
        (Self::MARK, &[crate::glob::MARK as u8]),
        (Self::SLASH, b"/"),
        (Self::SCRIPT, b" \t\n;|&(`="),
        (Self::SEPARATOR, b"=@:"),
    ];

    #[expect(clippy::indexing_slicing, reason = "it is worked out while compiling")]
    const TABLE: [u8; 256] = {
        let (mut table, mut byte) = ([0; 256], 0);
        while byte < table.len() {
            if byte >= 128 || (byte as u8).is_ascii_uppercase() {
                table[byte] = Self::CAPITAL.0;
            }
            byte += 1;
        }
        let mut kinds = Self::KINDS.as_slice();
        while let [(kind, bytes), others @ ..] = kinds {
            let mut bytes = *bytes;
            while let [byte, rest @ ..] = bytes {
                table[*byte as usize] |= kind.0;
                bytes = rest;
            }
            kinds = others;
        }
        table
    };

    #[inline]
    pub fn of(text: &str) -> Self {
        let kinds = |byte: u8| Self::TABLE.get(usize::from(byte)).copied().unwrap_or_default();
        Self(text.bytes().fold(0, |all, byte| all | kinds(byte)))
    }

    #[inline]
    pub fn any(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }
}
