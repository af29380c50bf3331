//! Prints a linked file as source text, which is also its normal form: full type names, sorted imports, no comments.
//!
//! Messages keep their order, because a payload identifies its message by position.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::{
    DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor, ServiceDescriptor,
    Syntax, Value,
};

use super::File;
use crate::pure::limits::PAYLOAD_DEPTH;

pub fn source(file: &File) -> String {
    let mut printer = Printer { text: String::new(), depth: 0, syntax: file.syntax(), printed: HashSet::new() };
    printer.line(if file.syntax() == Syntax::Proto3 { "syntax = \"proto3\";" } else { "syntax = \"proto2\";" });
    if !file.package_name().is_empty() {
        printer.line(&format!("package {};", file.package_name()));
    }
    let descriptor = file.file_descriptor_proto();
    let mut imports = Vec::from_iter(descriptor.dependency.iter().zip(0..));
    imports.sort_unstable();
    for (name, index) in imports {
        let public = if descriptor.public_dependency.contains(&index) { "public " } else { "" };
        printer.line(&format!("import {public}{};", quoted(name.as_bytes())));
    }
    printer.options(&file.options());
    let groups = group_names(file.extensions().filter(ExtensionDescriptor::is_group).map(|it| it.kind()));
    file.messages().filter(|it| !groups.contains(it.full_name())).for_each(|message| printer.message(&message));
    file.enums().for_each(|declared| printer.enumeration(&declared));
    file.extensions().for_each(|extension| printer.extension(&extension));
    file.services().for_each(|service| printer.service(&service));
    printer.text
}

struct Printer {
    text: String,
    depth: usize,
    syntax: Syntax,
    /// The full names of the messages that have been printed.
    printed: HashSet<String>,
}

impl Printer {
    fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
    }

    fn block(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!("{head} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    fn options(&mut self, options: &DynamicMessage) {
        settings(options).iter().for_each(|setting| self.line(&format!("option {setting};")));
    }

    fn message(&mut self, message: &MessageDescriptor) {
        if self.is_new(message) {
            self.block(&format!("message {}", message.name()), |printer| printer.body(message));
        }
    }

    fn body(&mut self, message: &MessageDescriptor) {
        self.options(&message.options());
        let declared = &message.descriptor_proto().field;
        let fields = Vec::from_iter(declared.iter().filter_map(|field| message.get_field_by_name(field.name())));
        let own = fields.iter().filter(|field| field.is_map() || field.is_group()).map(FieldDescriptor::kind);
        let extending = message.child_extensions().filter(ExtensionDescriptor::is_group).map(|it| it.kind());
        let implied = group_names(own.chain(extending));
        let (mut nested, mut oneofs) = (message.child_messages(), HashSet::new());
        for field in &fields {
            // A map or a group declares a message, which must keep its place among the others.
            if let Kind::Message(own) = field.kind()
                && implied.contains(own.full_name())
            {
                let earlier = nested.by_ref().take_while(|other| *other != own);
                earlier.filter(|it| !implied.contains(it.full_name())).for_each(|other| self.message(&other));
            }
            match field.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
                Some(oneof) if oneofs.insert(oneof.name().to_owned()) => {
                    self.block(&format!("oneof {}", oneof.name()), |printer| {
                        printer.options(&oneof.options());
                        oneof
                            .fields()
                            .for_each(|it| printer.field(it.field_descriptor_proto(), it.kind(), &it.options()));
                    });
                }
                Some(_) => {}
                None => self.field(field.field_descriptor_proto(), field.kind(), &field.options()),
            }
        }
        nested.filter(|it| !implied.contains(it.full_name())).for_each(|other| self.message(&other));
        message.child_enums().for_each(|declared| self.enumeration(&declared));
        message.child_extensions().for_each(|extension| self.extension(&extension));
        let inclusive = |range: std::ops::Range<u32>| i64::from(range.start)..=i64::from(range.end) - 1;
        self.ranges("extensions", message.extension_ranges().map(inclusive));
        self.ranges("reserved", message.reserved_ranges().map(inclusive));
        self.reserved(message.reserved_names());
    }

    fn field(&mut self, field: &FieldDescriptorProto, kind: Kind, options: &DynamicMessage) {
        let (name, number) = (field.name(), field.number());
        let mut settings = settings(options);
        if let Some(default) = &field.default_value {
            settings.push(match kind {
                Kind::String => format!("default = {}", quoted(default.as_bytes())),
                // A descriptor holds these escaped already.
                Kind::Bytes => format!("default = \"{default}\""),
                _ => format!("default = {default}"),
            });
        }
        if field.extendee.is_none() && field.json_name.as_ref().is_some_and(|json| *json != camel_case(name)) {
            settings.push(format!("json_name = {}", quoted(field.json_name().as_bytes())));
        }
        let settings = bracketed(&settings);
        let label = match field.label() {
            Label::Repeated => "repeated ",
            Label::Required => "required ",
            Label::Optional if field.proto3_optional() => "optional ",
            Label::Optional if self.syntax == Syntax::Proto2 && field.oneof_index.is_none() => "optional ",
            Label::Optional => "",
        };
        match &kind {
            Kind::Message(entry) if entry.is_map_entry() => {
                let [key, value] =
                    [entry.map_entry_key_field(), entry.map_entry_value_field()].map(|it| type_name(&it.kind()));
                self.line(&format!("map<{key}, {value}> {name} = {number}{settings};"));
            }
            // A crafted descriptor can name any message as a group, even the enclosing one, and can do so many times.
            // `is_new` prints each message only once, so that printing ends.
            Kind::Message(group) if field.r#type() == Type::Group && self.is_new(group) => {
                self.block(&format!("{label}group {} = {number}{settings}", group.name()), |printer| {
                    printer.body(group)
                });
            }
            _ => self.line(&format!("{label}{} {name} = {number}{settings};", type_name(&kind))),
        }
    }

    fn is_new(&mut self, message: &MessageDescriptor) -> bool {
        self.depth < PAYLOAD_DEPTH && self.printed.insert(message.full_name().to_owned())
    }

    fn extension(&mut self, extension: &ExtensionDescriptor) {
        self.block(&format!("extend .{}", extension.containing_message().full_name()), |printer| {
            printer.field(extension.field_descriptor_proto(), extension.kind(), &extension.options());
        });
    }

    fn enumeration(&mut self, declared: &EnumDescriptor) {
        self.block(&format!("enum {}", declared.name()), |printer| {
            printer.options(&declared.options());
            let values = declared.enum_descriptor_proto().value.iter();
            for value in values.filter_map(|value| declared.get_value_by_name(value.name())) {
                let settings = bracketed(&settings(&value.options()));
                printer.line(&format!("{} = {}{settings};", value.name(), value.number()));
            }
            printer.ranges("reserved", declared.reserved_ranges().map(|it| (*it.start()).into()..=(*it.end()).into()));
            printer.reserved(declared.reserved_names());
        });
    }

    fn service(&mut self, service: &ServiceDescriptor) {
        let side = |streams, message: MessageDescriptor| {
            format!("({}.{})", if streams { "stream " } else { "" }, message.full_name())
        };
        self.block(&format!("service {}", service.name()), |printer| {
            printer.options(&service.options());
            for method in service.methods() {
                let input = side(method.is_client_streaming(), method.input());
                let output = side(method.is_server_streaming(), method.output());
                let head = format!("rpc {}{input} returns {output}", method.name());
                printer.block(&head, |printer| printer.options(&method.options()));
            }
        });
    }

    fn reserved<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        names.for_each(|name| self.line(&format!("reserved {};", quoted(name.as_bytes()))));
    }

    fn ranges(&mut self, keyword: &str, ranges: impl Iterator<Item = RangeInclusive<i64>>) {
        for (first, last) in ranges.map(RangeInclusive::into_inner) {
            self.line(&if first == last {
                format!("{keyword} {first};")
            } else {
                format!("{keyword} {first} to {last};")
            });
        }
    }
}

fn group_names(kinds: impl Iterator<Item = Kind>) -> HashSet<String> {
    kinds.filter_map(|kind| Some(kind.as_message()?.full_name().to_owned())).collect()
}

pub fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Message(message) => format!(".{}", message.full_name()),
        Kind::Enum(declared) => format!(".{}", declared.full_name()),
        scalar => format!("{scalar:?}"),
    }
}

/// Each option as `name = value`.
fn settings(options: &DynamicMessage) -> Vec<String> {
    members(options, ('(', ')')).into_iter().map(|(name, value)| format!("{name} = {value}")).collect()
}

/// A message's fields, with a list as one member for each item. An extension's name goes between `brackets`.
fn members(message: &DynamicMessage, (open, close): (char, char)) -> Vec<(String, String)> {
    let fields = message.fields().map(|(field, value)| (field.name().to_owned(), field.kind(), value));
    let extensions =
        message.extensions().map(|(it, value)| (format!("{open}{}{close}", it.full_name()), it.kind(), value));
    let mut members = Vec::new();
    for (name, kind, value) in fields.chain(extensions) {
        let items = match (value, &kind) {
            (Value::Map(entries), Kind::Message(entry)) => {
                let (keys, values) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                let spell = |(key, value): (&prost_reflect::MapKey, _)| {
                    format!("{{ key: {} value: {} }}", literal(&key.clone().into(), &keys), literal(value, &values))
                };
                let mut entries = Vec::from_iter(entries.iter().map(spell));
                entries.sort_unstable();
                entries
            }
            (Value::List(items), _) => items.iter().map(|item| literal(item, &kind)).collect(),
            _ => vec![literal(value, &kind)],
        };
        members.extend(items.into_iter().map(|item| (name.clone(), item)));
    }
    members
}

fn literal(value: &Value, kind: &Kind) -> String {
    match value {
        Value::Message(message) => {
            let members = members(message, ('[', ']')).into_iter().map(|(name, value)| format!("{name}: {value} "));
            format!("{{ {}}}", String::from_iter(members))
        }
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|declared| declared.get_value(*number));
            named.map_or_else(|| number.to_string(), |value| value.name().to_owned())
        }
        Value::String(text) => quoted(text.as_bytes()),
        Value::Bytes(bytes) => quoted(bytes),
        scalar => scalar.to_string(),
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

fn bracketed(settings: &[String]) -> String {
    if settings.is_empty() { String::new() } else { format!(" [{}]", settings.join(", ")) }
}

/// The JSON name that a field has unless it is given another.
fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        joined.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    joined
}
