//! Whether one file reads another's messages. Fields are matched by number, and what they hold by its shape. The
//! file's own messages must also keep their names, because deserializers look the writer's message up by name.

use std::collections::HashSet;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor};

use super::File;
use super::print::type_name;
use crate::pure::schema::{Break, Effort};

/// The reader's message, and the writer's.
type Pair = (MessageDescriptor, MessageDescriptor);

pub fn reads(reader: &File, writer: &File, effort: &mut Effort) -> Result<(), Break> {
    if reader.package_name() != writer.package_name() {
        let (read, written) = (reader.package_name(), writer.package_name());
        return Err(Break::new("PACKAGE_CHANGED", format!("package {written:?} cannot be read as {read:?}")));
    }
    // A producer may write any message of the file, so all are compared. An imported message is compared only if a
    // field uses it.
    let (mut own, mut waiting, mut seen) = (Vec::from_iter(writer.messages()), Vec::new(), HashSet::new());
    while let Some(written) = own.pop() {
        let removed = || Break::new("MESSAGE_REMOVED", "the reader lacks this message").within(written.full_name());
        let read = reader.parent_pool().get_message_by_name(written.full_name()).ok_or_else(removed)?;
        own.extend(written.child_messages().filter(|nested| !nested.is_map_entry()));
        waiting.push((read, written));
    }
    while let Some((read, written)) = waiting.pop() {
        if !seen.insert((read.full_name().to_owned(), written.full_name().to_owned())) {
            continue;
        }
        let at = |reason: Break| reason.within(written.full_name());
        if !effort.spend(20 * (1 + read.fields().len() + written.fields().len())) {
            return Err(Break::too_complex());
        }
        fields(&read, &written, &mut waiting).and_then(|()| oneofs(&read, &written)).map_err(at)?;
    }
    Ok(())
}

fn fields(read: &MessageDescriptor, written: &MessageDescriptor, held: &mut Vec<Pair>) -> Result<(), Break> {
    for field in read.fields() {
        let other = written.get_field(field.number());
        let verdict = if field.is_required() && !other.as_ref().is_some_and(FieldDescriptor::is_required) {
            Err(Break::new("REQUIRED_FIELD_ADDED", "the reader requires this field, and the writer does not"))
        } else {
            other.map_or(Ok(()), |other| same_encoding(&field, &other, held))
        };
        verdict.map_err(|reason| reason.within(field.name()))?;
    }
    match written.fields().find(|field| field.is_required() && read.get_field(field.number()).is_none()) {
        Some(field) => {
            Err(Break::new("REQUIRED_FIELD_REMOVED", "the reader lacks this required field").within(field.name()))
        }
        None => Ok(()),
    }
}

fn same_encoding(read: &FieldDescriptor, written: &FieldDescriptor, held: &mut Vec<Pair>) -> Result<(), Break> {
    let (read_kind, written_kind) = (read.kind(), written.kind());
    let changed = |rule| {
        Err(Break::new(rule, format!("{} cannot be read as {}", type_name(&written_kind), type_name(&read_kind))))
    };
    match (&read_kind, &written_kind) {
        (Kind::Message(read), Kind::Message(written)) if read.is_map_entry() && written.is_map_entry() => {
            // An entry is named after its field, which may be renamed.
            same_encoding(&read.map_entry_key_field(), &written.map_entry_key_field(), held)?;
            same_encoding(&read.map_entry_value_field(), &written.map_entry_value_field(), held)
        }
        _ if read.is_group() != written.is_group() => changed("FIELD_KIND_CHANGED"),
        (Kind::Message(read), Kind::Message(written)) if may_stand_for(read, written) => {
            held.push((read.clone(), written.clone()));
            Ok(())
        }
        (Kind::Message(_), Kind::Message(_)) => changed("FIELD_NAMED_TYPE_CHANGED"),
        (Kind::Message(_), _) | (_, Kind::Message(_)) => changed("FIELD_KIND_CHANGED"),
        _ if family(&read_kind) != family(&written_kind) => changed("FIELD_SCALAR_KIND_CHANGED"),
        _ if read.is_list() != written.is_list() && family(&read_kind) != Kind::Bytes => {
            Err(Break::new("FIELD_NUMERIC_LABEL_CHANGED", "one side has a list of numbers, and the other a single one"))
        }
        _ => Ok(()),
    }
}

/// A message of the same name is a version of the other, in whatever package. One of another name must have the same
/// field numbers, or any message could stand for any other that shares no number with it.
fn may_stand_for(read: &MessageDescriptor, written: &MessageDescriptor) -> bool {
    let [read_numbers, written_numbers] = [read, written].map(|it| it.fields().map(|field| field.number()));
    let [read_name, written_name] =
        [read, written].map(|it| it.full_name()[it.package_name().len()..].trim_start_matches('.'));
    read.is_map_entry() == written.is_map_entry() && (read_name == written_name || read_numbers.eq(written_numbers))
}

/// Maps all types that share an encoding to one of them.
fn family(kind: &Kind) -> Kind {
    match kind {
        Kind::Int32 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => Kind::Int64,
        Kind::Sint32 => Kind::Sint64,
        Kind::Sfixed32 => Kind::Fixed32,
        Kind::Sfixed64 => Kind::Fixed64,
        Kind::String => Kind::Bytes,
        other => other.clone(),
    }
}

fn oneofs(read: &MessageDescriptor, written: &MessageDescriptor) -> Result<(), Break> {
    let declared = |oneof: &OneofDescriptor| !oneof.is_synthetic();
    for oneof in read.oneofs().filter(declared) {
        // The reader keeps only one field of a oneof, so data is lost if the writer can set two of these fields.
        let mut known = oneof.fields().filter_map(|field| written.get_field(field.number()));
        let first = known.next().and_then(|field| field.containing_oneof());
        if let Some(field) = known.find(|field| first.is_none() || field.containing_oneof() != first) {
            let detail = format!("the writer can set this field together with another of oneof {}", oneof.name());
            return Err(Break::new("MULTIPLE_FIELDS_MOVED_TO_ONEOF", detail).within(field.name()));
        }
    }
    let kept: HashSet<_> = read.oneofs().map(|oneof| oneof.name().to_owned()).collect();
    // The reader still has a oneof if it has one of that name, or one with any of its fields.
    let is_choice = |field: FieldDescriptor| {
        read.get_field(field.number()).and_then(|field| field.containing_oneof()).as_ref().is_some_and(declared)
    };
    let is_kept = |oneof: &OneofDescriptor| kept.contains(oneof.name()) || oneof.fields().any(is_choice);
    for oneof in written.oneofs().filter(|oneof| declared(oneof) && is_kept(oneof)) {
        if let Some(field) = oneof.fields().find(|field| read.get_field(field.number()).is_none()) {
            let detail = format!("the reader would take oneof {} to be unset", oneof.name());
            return Err(Break::new("ONEOF_FIELD_REMOVED", detail).within(field.name()));
        }
    }
    Ok(())
}
