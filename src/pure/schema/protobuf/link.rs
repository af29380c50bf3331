//! Resolves the names in a file, and in the files that it imports.

use std::collections::HashMap;

use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use protox::Compiler;
use protox::file::{File as Unlinked, FileResolver, GoogleFileResolver};

use super::{Edition, File, ROOT, bounds, builtin, editions, maps, options};
use crate::pure::format::Version;
use crate::pure::schema::{Import, Invalid};

/// A file whose names are not resolved yet. If it has an edition, the descriptor is its equivalent in proto2.
pub struct Parsed {
    descriptor: DynamicMessage,
    pub edition: Option<Edition>,
}

impl Parsed {
    pub fn descriptor(mut descriptor: DynamicMessage) -> Result<Parsed, Invalid> {
        descriptor.set_field_by_name("name", Value::String(ROOT.into()));
        descriptor.clear_field_by_name("source_code_info");
        bounds::check(&descriptor)?;
        let edition = editions::take(&mut descriptor)?;
        Ok(Parsed { descriptor, edition })
    }

    pub fn source(name: &str, source: &str) -> Result<Parsed, Invalid> {
        let edition = Edition::of_source(source)?;
        let respelled = edition.map(|_| editions::as_proto2(source));
        let parsed = Unlinked::from_source(name, respelled.as_deref().unwrap_or(source));
        // Only the debug form gives the line and the column.
        let parsed = parsed.map_err(|error| Invalid::new(format!("{error:?}")))?;
        let mut file = FileDescriptorProto { source_code_info: None, ..parsed.into() };
        if edition.is_some() {
            editions::apply_features(&mut file);
        }
        let descriptor = file.transcode_to_dynamic();
        bounds::check(&descriptor)?;
        Ok(Parsed { descriptor, edition })
    }
}

/// A schema and its imports, by name.
pub struct Files(HashMap<String, Parsed>);

impl Files {
    pub fn of(root: Parsed, imports: &[Import]) -> Result<Files, Invalid> {
        let mut files = HashMap::new();
        for import in imports {
            files.insert(import.name.clone(), Parsed::source(&import.name, &import.text)?);
        }
        files.insert(ROOT.to_owned(), root);
        Ok(Files(files))
    }

    /// Links the schema if an agent of format 1 can. That knows no editions and fewer built-in files, and it needs
    /// every option to resolve.
    pub fn link_as_format_1(&self) -> Option<File> {
        if self.0.values().any(|file| file.edition.is_some()) {
            return None;
        }
        self.link_with(Version::V1, |_| ()).ok()
    }

    /// Custom options need not resolve, as in Confluent's registry. Those that some file declares are tried first, so
    /// that the descriptor has them. If that fails, one of them is out of reach or has a value of another type, and
    /// then all custom options are kept as text only.
    pub fn link(mut self) -> Result<File, Invalid> {
        let declared = self.0.values_mut().flat_map(|file| options::declared(&mut file.descriptor)).collect();
        let with_declared = |file: &mut DynamicMessage| {
            options::import_confluents(file);
            options::set_aside(file, Some(&declared));
        };
        let with_none = |file: &mut DynamicMessage| options::set_aside(file, None);
        self.link_with(Version::NEWEST, with_declared).or_else(|_| self.link_with(Version::NEWEST, with_none))
    }

    fn link_with(&self, format: Version, prepare: impl Fn(&mut DynamicMessage)) -> Result<File, Invalid> {
        let mut files = HashMap::new();
        for (name, file) in &self.0 {
            let mut descriptor = file.descriptor.clone();
            prepare(&mut descriptor);
            let unlinked = Unlinked::decode_file_descriptor_proto(descriptor.encode_to_vec().as_slice());
            files.insert(name.clone(), unlinked.map_err(Invalid::new)?);
        }
        let mut compiler = Compiler::with_file_resolver(Resolver { files, format });
        compiler.open_file(ROOT).map_err(Invalid::new)?;
        let pool = compiler.descriptor_pool();
        pool.all_messages().try_for_each(|message| maps::check(&message))?;
        pool.get_file_by_name(ROOT).ok_or_else(|| Invalid::new("it is not a Protobuf file"))
    }
}

/// The files that a schema may import. Imports are never read from disk, since a client chooses their names.
struct Resolver {
    files: HashMap<String, Unlinked>,
    format: Version,
}

impl FileResolver for Resolver {
    fn open_file(&self, name: &str) -> Result<Unlinked, protox::Error> {
        let known = GoogleFileResolver::new().open_file(name);
        known.or_else(|unknown| match (self.files.get(name), builtin::source(name, self.format)) {
            (Some(file), _) => Ok(file.clone()),
            (None, Some(source)) => Unlinked::from_source(name, &source),
            (None, None) => Err(unknown),
        })
    }
}
