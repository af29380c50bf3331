//! Protobuf, as source text or as a descriptor in Base64.

mod bounds;
mod builtin;
mod compare;
mod decode;
mod maps;
mod print;

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use protox::Compiler;
use protox::file::{File as Unlinked, FileResolver, GoogleFileResolver};

use super::{Import, Invalid, Model, Schema};
use crate::pure::limits::KIB;

pub use compare::reads;
pub use decode::{decode, render};
pub use prost_reflect::FileDescriptor as File;

/// What clients call the file that has no name of its own.
const ROOT: &str = "default";

pub fn parse(text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
    let text = match descriptor(text) {
        Some(descriptor) => print::source(&link(from_descriptor(descriptor)?, imports)?),
        None => text.to_owned(),
    };
    let file = link(from_source(ROOT, &text)?, imports)?;
    let weight = file.parent_pool().all_messages().len() * 4 * KIB;
    Ok(Schema { text, normal: print::source(&file), flaw: None, weight, model: Model::Protobuf(file) })
}

pub fn serialized(file: &File) -> String {
    BASE64_STANDARD.encode(file.encode_to_vec())
}

/// Decodes `text` as a descriptor in Base64, if it is one. Source text cannot be mistaken for one, because only the
/// empty source is also valid Base64.
fn descriptor(text: &str) -> Option<DynamicMessage> {
    let bytes = BASE64_STANDARD.decode(text.trim()).ok().filter(|bytes| !bytes.is_empty())?;
    DynamicMessage::decode(FileDescriptorProto::default().descriptor(), bytes.as_slice()).ok()
}

/// The descriptor stays a `DynamicMessage`, because converting it to `FileDescriptorProto` would drop custom options.
fn from_descriptor(mut descriptor: DynamicMessage) -> Result<Unlinked, Invalid> {
    descriptor.set_field_by_name("name", Value::String(ROOT.into()));
    descriptor.clear_field_by_name("source_code_info");
    bounds::check(&descriptor)?;
    Unlinked::decode_file_descriptor_proto(descriptor.encode_to_vec().as_slice()).map_err(Invalid::new)
}

fn from_source(name: &str, source: &str) -> Result<Unlinked, Invalid> {
    // Only the debug form gives the line and the column.
    let parsed = Unlinked::from_source(name, source).map_err(|error| Invalid::new(format!("{error:?}")))?;
    let descriptor = FileDescriptorProto { source_code_info: None, ..parsed.into() };
    bounds::check(&descriptor.transcode_to_dynamic())?;
    Ok(Unlinked::from_file_descriptor_proto(descriptor))
}

fn link(root: Unlinked, imports: &[Import]) -> Result<File, Invalid> {
    let mut files = HashMap::new();
    for import in imports {
        files.insert(import.name.clone(), from_source(&import.name, &import.text)?);
    }
    files.insert(ROOT.to_owned(), root);
    let mut compiler = Compiler::with_file_resolver(Files(files));
    compiler.open_file(ROOT).map_err(Invalid::new)?;
    let pool = compiler.descriptor_pool();
    pool.all_messages().try_for_each(|message| maps::check(&message))?;
    pool.get_file_by_name(ROOT).ok_or_else(|| Invalid::new("it is not a Protobuf file"))
}

/// The files that a schema may import. Imports are never read from disk, since a client chooses their names.
struct Files(HashMap<String, Unlinked>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<Unlinked, protox::Error> {
        let known = GoogleFileResolver::new().open_file(name);
        known.or_else(|unknown| match (self.0.get(name), builtin::source(name)) {
            (Some(file), _) => Ok(file.clone()),
            (None, Some(source)) => Unlinked::from_source(name, &source),
            (None, None) => Err(unknown),
        })
    }
}
