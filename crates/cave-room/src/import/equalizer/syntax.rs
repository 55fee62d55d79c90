//! Parses the syntax of Equalizer's `.eqc` files.
//!
//! Each name is followed by a block in braces or parentheses, a list in brackets, a quoted string or
//! a word. Comments start with `#` or `//`.

use crate::element_tree::{Element, ElementError, TreeBuilder};

/// Returns whether `text` has the header or a top-level block of an Equalizer file.
pub(in crate::import) fn has_signature(text: &str) -> bool {
    let first_token = Tokenizer::new(text).read_token().ok().flatten();
    text.trim_start().starts_with("#Equalizer")
        || first_token.is_some_and(|token| matches!(token.text, "global" | "server" | "config"))
}

/// Parses `text` into an unnamed element whose children are the top-level blocks.
pub(in crate::import) fn parse_document(text: &str) -> Result<Element, ElementError> {
    let mut tokenizer = Tokenizer::new(text);
    let mut builder = TreeBuilder::default();
    let mut expected_delimiters = Vec::new();
    while let Some(name) = tokenizer.read_token()? {
        if expected_delimiters.pop_if(|delimiter| *delimiter == name.text).is_some() {
            builder.close_element();
            continue;
        }
        if !name.is_word() {
            return Err(name.create_unexpected_error());
        }
        let create_element = |text: &str| Element::new(name.text, text, name.line_number);
        let value = tokenizer.require_token(&name)?;
        match value.text {
            "{" | "(" => {
                builder.open_element(create_element(""))?;
                expected_delimiters.push(if value.text == "{" { "}" } else { ")" });
            }
            "[" => builder.push_leaf(create_element(&tokenizer.read_list(&name)?)),
            "}" | ")" | "]" => return Err(value.create_unexpected_error()),
            text => builder.push_leaf(create_element(text.trim_matches('"'))),
        }
    }
    builder.finish(tokenizer.line_number)
}

struct Token<'a> {
    text: &'a str,
    line_number: usize,
}

impl Token<'_> {
    fn is_word(&self) -> bool {
        !self.text.starts_with(is_delimiter)
    }

    fn create_unexpected_error(&self) -> ElementError {
        let message = format!("unexpected `{}`", self.text);
        ElementError::Syntax { line_number: self.line_number, message }
    }
}

fn is_delimiter(character: char) -> bool {
    "{}()[]\"".contains(character)
}

struct Tokenizer<'a> {
    remaining: &'a str,
    line_number: usize,
}

impl<'a> Tokenizer<'a> {
    fn new(text: &'a str) -> Self {
        Self { remaining: text, line_number: 1 }
    }

    /// Consumes and returns the next `length` bytes.
    fn consume_bytes(&mut self, length: usize) -> Token<'a> {
        let (text, remaining) = self.remaining.split_at(length);
        let token = Token { text, line_number: self.line_number };
        self.remaining = remaining;
        self.line_number += text.matches('\n').count();
        token
    }

    /// Returns the next token that is not white space or a comment, or `None` at the end.
    fn read_token(&mut self) -> Result<Option<Token<'a>>, ElementError> {
        loop {
            self.consume_bytes(self.remaining.len() - self.remaining.trim_start().len());
            if !starts_with_comment(self.remaining) {
                break;
            }
            self.consume_bytes(self.remaining.find('\n').unwrap_or(self.remaining.len()));
        }
        let text = self.remaining;
        let length = match text.as_bytes() {
            [] => return Ok(None),
            [b'\'', _, b'\'', ..] => 3,
            [b'"', ..] => {
                let content_length = text[1..].find('"').ok_or_else(|| ElementError::Syntax {
                    line_number: self.line_number,
                    message: "`\"` is never closed".into(),
                })?;
                content_length + 2
            }
            _ if text.starts_with(is_delimiter) => 1,
            _ => measure_word(text),
        };
        Ok(Some(self.consume_bytes(length)))
    }

    /// Returns the next token, which belongs to the value of `name`.
    fn require_token(&mut self, name: &Token) -> Result<Token<'a>, ElementError> {
        self.read_token()?.ok_or_else(|| ElementError::Syntax {
            line_number: name.line_number,
            message: format!("the file ends within the value of `{}`", name.text),
        })
    }

    /// Reads the words up to `]`, and returns them separated by spaces.
    fn read_list(&mut self, name: &Token) -> Result<String, ElementError> {
        let mut items = Vec::new();
        loop {
            match self.require_token(name)? {
                Token { text: "]", .. } => return Ok(items.join(" ")),
                item if item.is_word() => items.push(item.text),
                other => return Err(other.create_unexpected_error()),
            }
        }
    }
}

fn starts_with_comment(text: &str) -> bool {
    text.starts_with('#') || text.starts_with("//")
}

/// Returns the length in bytes of the word at the start of `text`.
fn measure_word(text: &str) -> usize {
    let word_end = text.char_indices().find(|&(index, character)| {
        character.is_whitespace() || is_delimiter(character) || starts_with_comment(&text[index..])
    });
    word_end.map_or(text.len(), |(index, _)| index)
}
