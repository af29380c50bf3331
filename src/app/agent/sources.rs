//! `--source`: the clusters that this agent may import from.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::ensure;

use crate::pure::limits::IMPORT_NAME_BYTES;
use crate::services::import::Source;

/// `NAME=FILE`.
#[derive(Clone)]
pub struct SourceSetting {
    name: String,
    file: PathBuf,
}

impl FromStr for SourceSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<SourceSetting, String> {
        let (name, file) = text.trim().split_once('=').ok_or("write it as NAME=FILE, such as old=client.properties")?;
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        if !is_plain || !(1..=IMPORT_NAME_BYTES).contains(&name.len()) {
            return Err(format!("a source's name has 1 to {IMPORT_NAME_BYTES} letters, digits, '-' and '_'"));
        }
        Ok(SourceSetting { name: name.into(), file: file.into() })
    }
}

/// Reads the files, and the stores that they name. It connects to nothing.
pub fn read(settings: &[SourceSetting]) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::<Source>::new();
    for SourceSetting { name, file } in settings {
        ensure!(sources.iter().all(|source| source.name != *name), "--source {name} is given twice");
        let source = Source::read(name, file)?;
        if !source.unused.is_empty() {
            tracing::info!(
                source = name,
                settings = source.unused.join(", "),
                "some settings of a source have no effect"
            );
        }
        sources.push(source);
    }
    Ok(sources)
}
