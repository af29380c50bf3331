//! Protobuf, as source text or as a descriptor in Base64.

mod bounds;
mod builtin;
mod compare;
mod decode;
mod editions;
mod link;
mod literals;
mod maps;
mod options;
mod print;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use super::{Import, Invalid, Model, Schema};
use crate::pure::format::Version;
use crate::pure::limits::KIB;
use link::{Files, Parsed};
use print::Form;

pub use compare::reads;
pub use decode::{decode, named_message, render, render_message, tag};
pub use editions::Edition;
pub use prost_reflect::FileDescriptor as File;

/// What clients call the file that has no name of its own.
const ROOT: &str = "default";

pub fn parse(text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
    let text = match descriptor(text) {
        Some(descriptor) => {
            let root = Parsed::descriptor(descriptor)?;
            let edition = root.edition;
            print::source(&Files::of(root, imports)?.link()?, edition, Form::Source)
        }
        None => text.to_owned(),
    };
    let root = Parsed::source(ROOT, &text)?;
    let edition = root.edition;
    let files = Files::of(root, imports)?;
    let (file, since) = match files.link_as_format_1() {
        Some(file) => (file, Version::V1),
        None => (files.link()?, Version::V2),
    };
    let weight = file.parent_pool().all_messages().len() * 4 * KIB;
    Ok(Schema {
        text,
        normal: print::source(&file, edition, Form::Sorted),
        identity: print::source(&file, edition, Form::Identity),
        flaw: None,
        since,
        weight,
        model: Model::Protobuf(file, edition),
    })
}

pub fn serialized(file: &File, edition: Option<Edition>) -> Option<String> {
    let mut bytes = file.encode_to_vec();
    if let Some(edition) = edition {
        bytes = edition.restore(decoded(&bytes)?).encode_to_vec();
    }
    Some(BASE64_STANDARD.encode(bytes))
}

/// Decodes `text` as a descriptor in Base64, if it is one. Source text cannot be mistaken for one, because only the
/// empty source is also valid Base64.
fn descriptor(text: &str) -> Option<DynamicMessage> {
    decoded(&BASE64_STANDARD.decode(text.trim()).ok().filter(|bytes| !bytes.is_empty())?)
}

/// The descriptor stays a `DynamicMessage`, because converting it to `FileDescriptorProto` would drop custom options.
fn decoded(bytes: &[u8]) -> Option<DynamicMessage> {
    DynamicMessage::decode(FileDescriptorProto::default().descriptor(), bytes).ok()
}

/// Shows `visit` a descriptor and every message inside it.
fn each_part(part: &mut DynamicMessage, visit: &mut impl FnMut(&mut DynamicMessage)) {
    visit(part);
    for (_, value) in part.fields_mut() {
        let values = match value {
            Value::List(values) => values.as_mut_slice(),
            value => std::slice::from_mut(value),
        };
        values.iter_mut().filter_map(Value::as_message_mut).for_each(|inner| each_part(inner, visit));
    }
}
