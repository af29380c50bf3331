//! A schema in a file, as `virga schema register` and `virga schema check` take it.

use std::io::stdin;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use crate::runtime::text;
use crate::services::registry::Reference;

#[derive(Args)]
pub struct SchemaFile {
    /// The schema, or - for standard input
    file: PathBuf,

    /// Its format [default: avro for a .avsc file, and protobuf for a .proto file]
    #[arg(long, ignore_case = true, value_parser = ["avro", "protobuf", "json"])]
    format: Option<String>,

    /// A schema that it imports or refers to by NAME. The version may be "latest"
    #[arg(long, value_name = "NAME=SUBJECT:VERSION", value_parser = reference)]
    reference: Vec<Reference>,

    /// Use its normal form, so that the order of Protobuf's fields does not count
    #[arg(long)]
    pub normalize: bool,
}

impl SchemaFile {
    /// The body of a request to the registry.
    pub fn submission(&self) -> anyhow::Result<Value> {
        let extension = self.file.extension().and_then(|it| it.to_str()).map(str::to_ascii_lowercase);
        // Avro schemas and JSON Schemas are both saved as .json, and many a text is valid as either.
        let format = match (self.format.as_deref(), extension.as_deref()) {
            (Some(format), _) => format,
            (None, Some("avsc")) => "avro",
            (None, Some("proto")) => "protobuf",
            (None, _) => bail!("the file's name does not tell its format; add --format avro, protobuf or json"),
        };
        let schema = if self.file == Path::new("-") {
            text::read_from(stdin(), "the schema")?
        } else {
            text::read(&self.file, "the schema")?
        };
        // The registry keeps the first spelling of a schema, and hands it to every client.
        let schema = schema.replace("\r\n", "\n").replace('\r', "\n");
        ensure!(!schema.trim().is_empty(), "the schema is empty");
        Ok(json!({"schema": schema, "schemaType": format.to_ascii_uppercase(), "references": self.reference}))
    }
}

fn reference(text: &str) -> Result<Reference, &'static str> {
    let parse = || {
        let (name, rest) = text.split_once('=')?;
        // A subject in a context has colons of its own.
        let (subject, version) = rest.rsplit_once(':')?;
        let version = if version == "latest" { -1 } else { version.parse().ok()? };
        Some(Reference { name: name.into(), subject: subject.into(), version })
    };
    parse().ok_or("write it as NAME=SUBJECT:VERSION, such as money.proto=money:1")
}
