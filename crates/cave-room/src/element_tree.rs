//! One tree type for other programs' XML and JSON files.
//!
//! The tree records which elements were read, so that an importer can list what it ignored.
//! Names match in any letter case.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::mem;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use crate::file_io::parse_decimal;

/// The maximum nesting depth of elements.
pub const MAX_DEPTH: usize = 64;
/// The exclusive limit of a number's absolute value.
const MAX_MAGNITUDE: f64 = 1e9;

/// An invalid document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ElementError {
    /// The text is not well-formed.
    #[error("{}{message}", format_line_prefix(*line_number))]
    Syntax {
        /// The line of the error from 1.
        line_number: usize,
        /// The parser's description of the error.
        message: String,
    },
    /// An element lacks a required child or has invalid content.
    #[error("{}`{name}` {message}", format_line_prefix(*line_number))]
    InvalidElement {
        /// The line of the element from 1, or 0 if it is unknown.
        line_number: usize,
        /// The name of the element.
        name: String,
        /// A predicate whose subject is the element, such as "lacks `x`".
        message: String,
    },
}

fn format_line_prefix(line_number: usize) -> String {
    if line_number > 0 { format!("line {line_number}: ") } else { String::new() }
}

/// An XML element or attribute, or a JSON member. Each item of a JSON array is an element with the
/// array's name.
#[derive(Debug, Default)]
pub struct Element {
    /// The name, in the file's letter case.
    pub name: String,
    text: String,
    children: Vec<Self>,
    /// The line in the file from 1, or 0 if it is unknown.
    line_number: usize,
    is_read: Cell<bool>,
}

impl Element {
    /// Creates an element without children. `line_number` is 0 if it is unknown.
    pub fn new(name: &str, text: &str, line_number: usize) -> Self {
        Self { name: name.into(), text: text.into(), line_number, ..Self::default() }
    }

    /// Parses XML into an unnamed element whose child is the document's root.
    pub fn from_xml(text: &str) -> Result<Self, ElementError> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut builder = TreeBuilder::default();
        let mut line_number = 1;
        loop {
            let start = reader.buffer_position() as usize;
            let to_error = |error: quick_xml::Error| ElementError::Syntax {
                line_number,
                message: error.to_string(),
            };
            match reader.read_event().map_err(to_error)? {
                Event::Start(tag) => {
                    builder.open_element(Self::from_tag(&tag, line_number).map_err(to_error)?)?;
                }
                Event::End(_) => builder.close_element(),
                Event::Text(content) => builder.current.text += &content,
                Event::CData(content) => builder.current.text += &content,
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", &*name);
                    builder.current.text +=
                        &escape::unescape(&reference).map_err(|error| to_error(error.into()))?;
                }
                Event::Eof => return builder.finish(line_number),
                _ => {}
            }
            let consumed = text.get(start..reader.buffer_position() as usize).unwrap_or_default();
            line_number += consumed.matches('\n').count();
        }
    }

    /// Converts a start tag to an element with a child for each attribute.
    fn from_tag(tag: &BytesStart, mut line_number: usize) -> Result<Self, quick_xml::Error> {
        let mut element = Self::new(tag.local_name().as_ref(), "", line_number);
        let mut remaining: &str = tag;
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let name: &str = attribute.key.as_ref();
            if let Some((before, after)) = remaining.split_once(name) {
                line_number += before.matches('\n').count();
                remaining = after;
            }
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            element.push_child(Self::new(name, &value, line_number));
        }
        Ok(element)
    }

    /// Parses JSON, which may have comments and trailing commas, into an unnamed element for the
    /// outermost object.
    pub fn from_json(text: &str) -> Result<Self, ElementError> {
        let document =
            jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
                .map_err(|error| ElementError::Syntax {
                    line_number: error.line_display(),
                    message: error.kind().to_string(),
                })?;
        let newline_offsets = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
        let mut builder = TreeBuilder::default();
        if let Some(value) = &document.value {
            builder.push_json_value("", value, &newline_offsets)?;
        }
        Ok(builder.current.children.pop().unwrap_or_default())
    }

    fn push_child(&mut self, child: Self) {
        self.children.push(child);
    }

    /// Returns the line in the file from 1, or 0 if it is unknown.
    pub fn line_number(&self) -> usize {
        self.line_number
    }

    /// Returns all children, without marking them as read.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter()
    }

    /// Marks this element as read, and returns it.
    pub fn mark_read(&self) -> &Self {
        self.is_read.set(true);
        self
    }

    /// Returns the children that have one of the `|`-separated `names`. Each is marked as read when
    /// the iterator yields it.
    pub fn find_all<'a>(&'a self, names: &str) -> impl Iterator<Item = &'a Self> {
        self.children().filter(move |child| child.has_any_name(names)).map(Self::mark_read)
    }

    fn has_any_name(&self, names: &str) -> bool {
        names.split('|').any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    /// Returns the first element at `path`, whose steps are separated by `/`. Each step is a list of
    /// names as for [`Self::find_all`].
    pub fn find(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, names| parent.find_all(names).next())
    }

    /// Returns the first element at `path`, or an error if there is none.
    pub fn require(&self, path: &str) -> Result<&Self, ElementError> {
        self.find(path).ok_or_else(|| {
            let first_name = path.split('|').next().unwrap_or(path);
            self.create_error(format!("lacks `{first_name}`"))
        })
    }

    /// Returns the first element at `path`, unless its text is empty.
    pub fn find_non_empty(&self, path: &str) -> Option<&Self> {
        self.find(path).filter(|element| !element.text_content().is_empty())
    }

    /// Returns this element's own text, trimmed.
    pub fn text_content(&self) -> &str {
        self.text.trim()
    }

    /// Returns the text at `path`, unless it is empty.
    pub fn find_text(&self, path: &str) -> Option<&str> {
        self.find_non_empty(path).map(Self::text_content)
    }

    /// Returns whether the text at `path` is `true`, `1` or `on`.
    pub fn read_flag(&self, path: &str) -> bool {
        let text = self.find_text(path).unwrap_or_default();
        ["true", "1", "on"].iter().any(|word| word.eq_ignore_ascii_case(text))
    }

    /// Parses the text as `N` numbers separated by white space. A comma inside a number is its
    /// decimal mark.
    pub fn parse_numbers<const N: usize>(&self) -> Result<[f64; N], ElementError> {
        let mut numbers = Vec::with_capacity(N);
        for token in self.text.split_whitespace() {
            match parse_decimal::<f64>(token.trim_end_matches([',', ';'])) {
                Some(number) if number.abs() < MAX_MAGNITUDE => numbers.push(number),
                _ => {
                    return Err(
                        self.create_error(format!("has \"{token}\", which is not a number"))
                    );
                }
            }
        }
        numbers.try_into().map_err(|_| {
            self.create_error(format!("is \"{}\", but needs {N} number(s)", self.text_content()))
        })
    }

    /// Parses the text at `path` as one number. Returns `None` if the text is missing or empty.
    pub fn find_number(&self, path: &str) -> Result<Option<f64>, ElementError> {
        let Some(element) = self.find_non_empty(path) else { return Ok(None) };
        let [number] = element.parse_numbers()?;
        Ok(Some(number))
    }

    /// Parses the text at `path` as `N` numbers. Returns `None` if there is no such element.
    pub fn find_numbers<const N: usize>(
        &self,
        path: &str,
    ) -> Result<Option<[f64; N]>, ElementError> {
        self.find(path).map(Self::parse_numbers).transpose()
    }

    /// Parses one number from each of the children with these `names`, which are all required.
    pub fn require_numbers<const N: usize>(
        &self,
        names: [&str; N],
    ) -> Result<[f64; N], ElementError> {
        let mut numbers = [0.0; N];
        for (number, name) in numbers.iter_mut().zip(names) {
            [*number] = self.require(name)?.parse_numbers()?;
        }
        Ok(numbers)
    }

    /// Creates an error at this element. `message` follows the element's name, as in "lacks `x`".
    pub fn create_error(&self, message: impl Into<String>) -> ElementError {
        ElementError::InvalidElement {
            line_number: self.line_number,
            name: self.name.clone(),
            message: message.into(),
        }
    }

    /// Returns the names of the non-empty elements that were never read. A name that was read
    /// elsewhere in the tree is qualified with its parent's name.
    pub fn collect_unread_names(&self) -> BTreeSet<String> {
        let mut pending = vec![self];
        let mut read_names = BTreeSet::new();
        let mut unread = Vec::new();
        while let Some(parent) = pending.pop() {
            for child in &parent.children {
                if child.is_read.get() {
                    read_names.insert(&child.name);
                    pending.push(child);
                } else if !child.children.is_empty() || !child.text_content().is_empty() {
                    unread.push((&parent.name, &child.name));
                }
            }
        }
        let qualify_name = |(parent_name, name): (&String, &String)| {
            if read_names.contains(name) { format!("{parent_name}.{name}") } else { name.clone() }
        };
        unread.into_iter().map(qualify_name).collect()
    }
}

/// Builds a tree from a parser's open and close events, up to [`MAX_DEPTH`].
#[derive(Default)]
pub(crate) struct TreeBuilder {
    current: Element,
    ancestors: Vec<Element>,
}

impl TreeBuilder {
    pub(crate) fn has_open_element(&self) -> bool {
        !self.ancestors.is_empty()
    }

    /// Makes `element` the parent of all that is added until [`Self::close_element`].
    pub(crate) fn open_element(&mut self, element: Element) -> Result<(), ElementError> {
        if self.ancestors.len() >= MAX_DEPTH {
            return Err(ElementError::Syntax {
                line_number: element.line_number,
                message: format!("elements are nested deeper than {MAX_DEPTH} levels"),
            });
        }
        self.ancestors.push(mem::replace(&mut self.current, element));
        Ok(())
    }

    pub(crate) fn close_element(&mut self) {
        let parent = self.ancestors.pop().unwrap_or_default();
        let element = mem::replace(&mut self.current, parent);
        self.current.push_child(element);
    }

    pub(crate) fn push_leaf(&mut self, element: Element) {
        self.current.push_child(element);
    }

    /// Adds `value` as elements named `name`. `newline_offsets` has the byte offset of each line feed
    /// in the document.
    fn push_json_value(
        &mut self,
        name: &str,
        value: &Value,
        newline_offsets: &[usize],
    ) -> Result<(), ElementError> {
        let line_number = newline_offsets.partition_point(|&offset| offset < value.start()) + 1;
        let create_element = |text: &str| Element::new(name, text, line_number);
        match value {
            Value::Array(array) => {
                for item in &array.elements {
                    self.push_json_value(name, item, newline_offsets)?;
                }
            }
            Value::Object(object) => {
                self.open_element(create_element(""))?;
                for member in &object.properties {
                    self.push_json_value(member.name.as_str(), &member.value, newline_offsets)?;
                }
                self.close_element();
            }
            Value::StringLit(string) => self.push_leaf(create_element(&string.value)),
            Value::NumberLit(number) => self.push_leaf(create_element(number.value)),
            Value::BooleanLit(flag) => self.push_leaf(create_element(&flag.value.to_string())),
            Value::NullKeyword(_) => {}
        }
        Ok(())
    }

    /// Returns the unnamed root, or an error at `line_number` if an element is still open.
    pub(crate) fn finish(self, line_number: usize) -> Result<Element, ElementError> {
        if self.has_open_element() {
            let message = format!("the file is truncated: `{}` is not closed", self.current.name);
            return Err(ElementError::Syntax { line_number, message });
        }
        Ok(self.current)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xml_and_json_support_the_same_queries() {
        let xml = Element::from_xml("<Wall width='1,5'><name>A &amp; B</name></Wall>").unwrap();
        let json = Element::from_json(r#"{"wall": {"Width": 1.5, "name": "A & B"}}"#).unwrap();
        for root in [xml, json] {
            assert_eq!(root.find_number("wall/width"), Ok(Some(1.5)));
            assert_eq!(root.find_text("screen|wall/name"), Some("A & B"));
        }
    }

    #[test]
    fn attribute_error_has_the_line_of_the_attribute() {
        let root = Element::from_xml("\n<wall width='1'\n height='tall'/>").unwrap();
        let error = root.find_number("wall/height").unwrap_err();
        assert_eq!(error.to_string(), "line 3: `height` has \"tall\", which is not a number");
    }

    #[test]
    fn json_errors_have_their_lines() {
        let root =
            Element::from_json("{\"wall\": {\n\"width\": 1,\n\"height\": \"tall\"}}").unwrap();
        let error = root.find_number("wall/height").unwrap_err();
        assert_eq!(error.to_string(), "line 3: `height` has \"tall\", which is not a number");
        let result = Element::from_json("{\n\"wall\": ]}");
        assert!(matches!(result, Err(ElementError::Syntax { line_number: 2, .. })), "{result:?}");
    }

    #[test]
    fn truncated_or_deeply_nested_xml_is_a_syntax_error() {
        let deep = "<a>".repeat(MAX_DEPTH + 1) + &"</a>".repeat(MAX_DEPTH + 1);
        for text in ["<a><b/>", &deep] {
            let result = Element::from_xml(text);
            assert!(matches!(result, Err(ElementError::Syntax { .. })), "{result:?}");
        }
    }

    #[test]
    fn unread_names_are_qualified_if_read_elsewhere() {
        let root = Element::from_xml("<a x='1' y='2' empty=''><b x='3'/></a>").unwrap();
        root.find("a/x").unwrap();
        root.find("a/b").unwrap();
        assert_eq!(Vec::from_iter(root.collect_unread_names()), ["b.x", "y"]);
    }
}
