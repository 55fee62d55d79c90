//! Finds the keys in which two config files differ.

use std::collections::{BTreeMap, BTreeSet};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The source text of each value by its lower-case dotted path. A table has an empty text.
type ValueTexts<'a> = BTreeMap<String, &'a str>;

/// Returns the sorted dotted paths of the keys that were added, removed or changed between two valid
/// TOML texts. A table is listed only if none of its keys is.
pub(super) fn list_changed_keys(old_text: &str, new_text: &str) -> Vec<String> {
    let [old_values, new_values] = [old_text, new_text].map(collect_value_texts);
    let mut paths = BTreeSet::from_iter(old_values.keys().chain(new_values.keys()));
    paths.retain(|&path| old_values.get(path) != new_values.get(path));
    let has_changed_child = |parent: &str| {
        paths
            .iter()
            .any(|path| path.strip_prefix(parent).is_some_and(|rest| rest.starts_with(['.', '['])))
    };
    paths.iter().filter(|path| !has_changed_child(path)).map(|&path| path.clone()).collect()
}

fn collect_value_texts(text: &str) -> ValueTexts<'_> {
    let mut values = ValueTexts::new();
    if let Ok(root) = DeTable::parse(text) {
        for (key, value) in root.get_ref() {
            insert_value(&mut values, text, key.get_ref().to_lowercase(), value);
        }
    }
    values
}

fn insert_value<'a>(
    values: &mut ValueTexts<'a>,
    text: &'a str,
    path: String,
    value: &Spanned<DeValue>,
) {
    let value_text = match value.get_ref() {
        DeValue::Table(table) => {
            for (key, child) in table {
                insert_value(
                    values,
                    text,
                    format!("{path}.{}", key.get_ref().to_lowercase()),
                    child,
                );
            }
            ""
        }
        DeValue::Array(items) if items.iter().any(|item| item.get_ref().is_table()) => {
            for (index, item) in items.iter().enumerate() {
                insert_value(values, text, format!("{path}[{index}]"), item);
            }
            ""
        }
        _ => &text[value.span()],
    };
    values.insert(path, value_text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_removed_and_changed_keys_are_listed() {
        let old_text = "a = 1\nb = 2\nc = [3]\n[[list]]\nd = 4";
        let new_text = "A = 1 # comment\nc = [4]\n[[list]]\nd = 5\n[empty]\n[table]\ne.f = 6";
        let expected = ["b", "c", "empty", "list[0].d", "table.e.f"];
        assert_eq!(list_changed_keys(old_text, new_text), expected);
    }
}
