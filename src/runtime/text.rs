//! Reads text that people wrote, and makes text safe to show them. A file is read as UTF-8, unless a byte-order mark
//! names another encoding.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{anyhow, ensure};
use encoding_rs::UTF_8;

use crate::pure::limits::TEXT_FILE_BYTES;

/// Errors refer to the file as `name` and never show its path, because somebody may have passed the secret itself in
/// place of a path.
pub fn read(file: &Path, name: &str) -> anyhow::Result<String> {
    read_from(File::open(file).map_err(|error| anyhow!("cannot read {name}: {error}"))?, name)
}

pub fn read_from(source: impl Read, name: &str) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(TEXT_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    ensure!(bytes.len() <= TEXT_FILE_BYTES, "cannot read {name}: it has more than {TEXT_FILE_BYTES} bytes");
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "cannot read {name}: it is not text; save it as UTF-8");
    Ok(text.into())
}

pub fn read_secret(file: &Path, name: &str) -> anyhow::Result<String> {
    read(file, name).map(secret)
}

/// A password or a token, without the line end that follows it.
pub fn secret(text: String) -> String {
    text.trim_end_matches(['\r', '\n']).into()
}

/// For formats such as PEM, in which only ASCII counts.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Escapes line breaks, a terminal's control characters, and the marks that reverse the direction of text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(char.escape_default())
            }
            _ => shown.push(char),
        }
    }
    shown
}

/// `HOST:PORT`, with an IPv6 address in brackets.
pub fn address(host: &str, port: impl Display) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
