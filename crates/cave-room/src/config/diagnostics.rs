//! Collects the errors and warnings of a config file, and formats each error with its source line.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::file_io::InputError;

/// Diagnostics beyond this count are counted but not displayed.
const MAX_DISPLAYED_DIAGNOSTICS: usize = 20;
/// The Jaro-Winkler similarity above which a known name is suggested for an unknown one.
const MIN_NAME_SIMILARITY: f64 = 0.75;

/// One error in a config file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The byte range of the invalid key or value in the file's text.
    pub span: Range<usize>,
    /// What is invalid, with the key's dotted path.
    pub message: String,
    /// How to correct it.
    pub help: String,
    /// For an unknown key or choice, the names that are valid there. Otherwise empty.
    pub expected_names: Vec<String>,
}

impl Diagnostic {
    pub(super) fn new(
        span: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { span, message: message.into(), help: help.into(), expected_names: Vec::new() }
    }

    /// Creates the diagnostic for a `name` that is not one of `expected_names`.
    pub(super) fn for_unknown_name(
        span: Range<usize>,
        message: String,
        name: &str,
        expected_names: &[&str],
    ) -> Self {
        Self {
            span,
            message,
            help: suggest_name(name, expected_names),
            expected_names: expected_names.iter().map(|&name| name.into()).collect(),
        }
    }
}

/// All errors of a config file. `Display` formats each with its source line and help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// At least one diagnostic, in file order.
    pub diagnostics: Vec<Diagnostic>,
    path: PathBuf,
    text: String,
}

impl ConfigError {
    fn render_diagnostic(&self, diagnostic: &Diagnostic) -> String {
        let path = self.path.to_string_lossy();
        let annotation = AnnotationKind::Primary.span(diagnostic.span.clone());
        let group = Level::ERROR
            .no_name()
            .primary_title(&diagnostic.message)
            .element(Snippet::source(&self.text).path(&path).annotation(annotation))
            .element(Level::HELP.message(&diagnostic.help));
        Renderer::plain().render(&[group])
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let displayed = self.diagnostics.iter().take(MAX_DISPLAYED_DIAGNOSTICS);
        let mut blocks: Vec<_> =
            displayed.map(|diagnostic| self.render_diagnostic(diagnostic)).collect();
        let omitted_count = self.diagnostics.len() - blocks.len();
        if omitted_count > 0 {
            blocks.push(format!("and {omitted_count} more"));
        }
        // The caller prints the first block's "error: " prefix, as for any other error.
        formatter.write_str(&blocks.join("\n\nerror: "))
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for InputError {
    fn from(error: ConfigError) -> Self {
        Self::new(error.to_string())
    }
}

/// The collector that all readers of one file share.
pub(super) struct Diagnostics<'a> {
    text: &'a str,
    path: &'a Path,
    errors: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<String>>,
}

impl<'a> Diagnostics<'a> {
    pub fn new(text: &'a str, path: &'a Path) -> Self {
        Self { text, path, errors: RefCell::default(), warnings: RefCell::default() }
    }

    pub fn add_error(&self, diagnostic: Diagnostic) {
        self.errors.borrow_mut().push(diagnostic);
    }

    pub fn add_warning(&self, message: &str) {
        self.warnings.borrow_mut().push(format!("{}: {message}", self.path.display()));
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Fails if any error has been added.
    pub fn check_errors(&self) -> Result<(), ConfigError> {
        let errors = self.errors.take();
        if errors.is_empty() { Ok(()) } else { Err(self.create_error(errors)) }
    }

    pub fn create_error(&self, mut diagnostics: Vec<Diagnostic>) -> ConfigError {
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        ConfigError { diagnostics, path: self.path.into(), text: self.text.into() }
    }
}

/// Returns help for a `name` that is not in `known_names`: the most similar name, if any is similar
/// enough, and the full list.
pub fn suggest_name(name: &str, known_names: &[&str]) -> String {
    let name = name.to_lowercase();
    let compute_similarity = |known_name: &str| strsim::jaro_winkler(&name, known_name);
    let nearest = known_names
        .iter()
        .max_by(|left, right| compute_similarity(left).total_cmp(&compute_similarity(right)));
    let list = known_names.join(", ");
    match nearest {
        Some(nearest) if compute_similarity(nearest) > MIN_NAME_SIMILARITY => {
            format!("did you mean `{nearest}`? (known: {list})")
        }
        _ => format!("use one of: {list}"),
    }
}
