//! Parses the syntax of well-known text (WKT), which is the same in versions 1 and 2.

/// Deeper elements are not parsed. Real systems have fewer than ten levels.
const MAX_DEPTH: usize = 32;
/// Longer text is truncated. Real systems have a few kilobytes.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// An element such as `UNIT["metre",1,ID["EPSG",9001]]`.
#[derive(Default)]
pub(super) struct WktElement {
    /// In lowercase.
    pub keyword: String,
    /// The strings, numbers and enumeration values, in lowercase and without quotes.
    pub values: Vec<String>,
    pub children: Vec<WktElement>,
}

impl WktElement {
    /// Returns an element without a keyword, whose content is `text`. Syntax errors, such as
    /// missing brackets, are tolerated, since they seldom affect the units.
    pub fn parse(text: &str) -> Self {
        let text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_lowercase();
        Self::parse_content("", &mut text.as_str(), 0)
    }

    /// Consumes `text` up to and including the element's closing bracket.
    fn parse_content(keyword: &str, text: &mut &str, depth: usize) -> Self {
        let mut element = Self { keyword: keyword.into(), ..Self::default() };
        while !text.is_empty() {
            let word_length = text.find(['"', ',', '[', '(', ']', ')']).unwrap_or(text.len());
            let (word, remaining) = text.split_at(word_length);
            let word = word.trim();
            let mut characters = remaining.chars();
            let delimiter = characters.next();
            *text = characters.as_str();
            match delimiter {
                Some('[' | '(') if depth == MAX_DEPTH => *text = "",
                Some('[' | '(') => {
                    element.children.push(Self::parse_content(word, text, depth + 1));
                }
                Some('"') => element.values.push(take_string(text).into()),
                _ if word.is_empty() => {}
                _ => element.values.push(word.into()),
            }
            if matches!(delimiter, Some(']' | ')')) && depth > 0 {
                break;
            }
        }
        element
    }

    /// Returns the children that have one of `keywords`.
    pub fn find_children(&self, keywords: &[&str]) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| keywords.contains(&child.keyword.as_str()))
    }

    /// Returns the first value, which is the name of most elements.
    pub fn name(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }

    /// Returns the number that follows the name.
    pub fn number(&self) -> Option<f64> {
        self.values.get(1)?.parse().ok()
    }
}

/// Consumes the rest of a string and its closing quote. Two quotes in a row stand for one.
fn take_string<'a>(text: &mut &'a str) -> &'a str {
    let mut length = 0;
    loop {
        length += text[length..].find('"').unwrap_or(text.len() - length);
        if !text[length..].starts_with("\"\"") {
            break;
        }
        length += 2;
    }
    let (string, remaining) = text.split_at(length);
    *text = remaining.strip_prefix('"').unwrap_or(remaining);
    string
}
