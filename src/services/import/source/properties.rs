//! A file of Java properties, which notes the ones that were asked for.

use std::collections::BTreeMap;

use anyhow::bail;
use java_properties::{LineContent, PropertiesIter};

/// The settings that have not been taken yet, each with the number of its line.
pub struct Properties(BTreeMap<String, (usize, String)>);

impl Properties {
    /// As in Kafka, the last of two lines with one name counts, and spaces around a value do not.
    pub fn parse(text: &str) -> anyhow::Result<Properties> {
        // The parser would drop a last line that ends in a backslash.
        let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
        let mut settings = BTreeMap::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            match line.map(|line| (line.line_number(), line.consume_content())) {
                Ok((number, LineContent::KVPair(name, value))) => _ = settings.insert(name, (number, value)),
                Ok((_, LineContent::Comment(_))) => {}
                Err(error) => {
                    // Unlike Java's, this parser also looks for escapes in comments, which may hold a Windows path.
                    let number = error.line_number().unwrap_or(1);
                    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
                    if !line.trim_start().starts_with(['#', '!']) {
                        bail!(r"line {number} has a \u that starts no character; write a backslash as \\");
                    }
                }
            }
        }
        Ok(Properties(settings))
    }

    /// The value under the first of these names that has one. It may be empty.
    pub fn take_even_empty(&mut self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.0.remove(*name)).map(|(_, value)| value.trim().to_owned())
    }

    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.take_even_empty(&[name]).filter(|value| !value.is_empty()))
    }

    pub fn has_any(&self, prefix: &str) -> bool {
        self.0.keys().any(|name| name.starts_with(prefix))
    }

    /// The settings that nobody took. What does not look like a setting's name may be a secret that slipped onto a line
    /// of its own, so only its line is given.
    pub fn unused(self) -> Vec<String> {
        let is_name =
            |name: &str, value: &str| !value.is_empty() && name.chars().all(|it| it.is_ascii_lowercase() || it == '.');
        let named = |(name, (line, value)): (String, (usize, String))| {
            if is_name(&name, &value) { name } else { format!("line {line}") }
        };
        self.0.into_iter().map(named).collect()
    }
}
