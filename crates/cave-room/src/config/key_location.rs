//! Finds the tables in which a key is valid, from the JSON schema.

use serde_json::Value;

use super::SCHEMA;

/// The path segment that stands for the name of any wall or node.
const NAME_PLACEHOLDER: &str = "NAME";

struct SchemaTable<'a> {
    path: Vec<&'a str>,
    schema: &'a Value,
    is_list_item: bool,
}

impl SchemaTable<'_> {
    fn matches_path(&self, dotted_path: &str) -> bool {
        let segments = Vec::from_iter(dotted_path.split('.'));
        segments.len() == self.path.len()
            && self.path.iter().zip(segments).all(|(&expected, segment)| {
                let name = segment.split_once('[').map_or(segment, |(name, _)| name);
                expected == NAME_PLACEHOLDER || expected.eq_ignore_ascii_case(name)
            })
    }

    fn format_heading(&self) -> String {
        let path = self.path.join(".");
        if self.is_list_item { format!("[[{path}]]") } else { format!("[{path}]") }
    }
}

/// Returns the headings, such as `[cluster]`, of the least nested tables that have `key`. The root
/// table and the table at `excluded_path` are not searched.
pub(super) fn find_headings_with_key(key: &str, excluded_path: &str) -> Vec<String> {
    let Ok(root) = serde_json::from_str::<Value>(SCHEMA) else { return Vec::new() };
    let key = key.to_lowercase();
    let mut tables = vec![SchemaTable { path: Vec::new(), schema: &root, is_list_item: false }];
    while !tables.is_empty() {
        tables = tables.iter().flat_map(|table| list_children(&root, table)).collect();
        let headings: Vec<_> = tables
            .iter()
            .filter(|table| table.schema["properties"].get(&key).is_some())
            .filter(|table| !table.matches_path(excluded_path))
            .map(SchemaTable::format_heading)
            .collect();
        if !headings.is_empty() {
            return headings;
        }
    }
    Vec::new()
}

fn list_children<'a>(root: &'a Value, parent: &SchemaTable<'a>) -> Vec<SchemaTable<'a>> {
    let resolve_reference = |schema: &'a Value| {
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
    };
    let properties = parent.schema["properties"].as_object().into_iter().flatten();
    let named_tables = parent.schema.get("additionalProperties").filter(|value| value.is_object());
    properties
        .map(|(name, schema)| (name.as_str(), schema))
        .chain(named_tables.map(|schema| (NAME_PLACEHOLDER, schema)))
        .map(|(name, schema)| {
            let schema = resolve_reference(schema);
            let item_schema = schema.get("items");
            SchemaTable {
                path: [parent.path.as_slice(), &[name]].concat(),
                schema: item_schema.map_or(schema, resolve_reference),
                is_list_item: item_schema.is_some(),
            }
        })
        .collect()
}
