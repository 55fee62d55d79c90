//! Assertions that print the actual value on failure.

/// Asserts that `text` contains every string in `expected`.
#[track_caller]
pub fn assert_contains_all(text: &str, expected: &[&str]) {
    for substring in expected {
        assert!(text.contains(substring), "expected {substring:?} in:\n{text}");
    }
}
