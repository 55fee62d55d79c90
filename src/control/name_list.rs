//! A list of node or display names in a message.

use std::fmt;

/// A message lists at most this many names, and counts the others.
const MAX_LISTED_NAMES: usize = 4;

/// At least one name. `Display` separates the names by commas.
pub struct NameList(Vec<String>);

impl NameList {
    /// Returns `None` if `names` is empty.
    pub fn new(names: Vec<String>) -> Option<Self> {
        (!names.is_empty()).then_some(Self(names))
    }

    /// Returns `singular` if the list has one name, and otherwise `plural`.
    pub fn select_form<'a>(&self, singular: &'a str, plural: &'a str) -> &'a str {
        if self.0.len() == 1 { singular } else { plural }
    }
}

impl fmt::Display for NameList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (listed, omitted) = self.0.split_at(self.0.len().min(MAX_LISTED_NAMES));
        formatter.write_str(&listed.join(", "))?;
        if !omitted.is_empty() {
            write!(formatter, " and {} more", omitted.len())?;
        }
        Ok(())
    }
}
