//! Makes the names of walls and nodes unique.

use std::collections::BTreeSet;

/// Makes names unique in any letter case, by appending `-2`, `-3` and so on.
#[derive(Default)]
pub(super) struct NameAllocator {
    lowercase_names: BTreeSet<String>,
}

impl NameAllocator {
    pub fn allocate_name(&mut self, requested_name: &str) -> String {
        let mut name = requested_name.to_owned();
        let mut suffix = 1;
        while !self.lowercase_names.insert(name.to_lowercase()) {
            suffix += 1;
            name = format!("{requested_name}-{suffix}");
        }
        name
    }
}
