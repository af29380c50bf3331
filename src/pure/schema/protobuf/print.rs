//! Prints a linked file as source text: full type names, sorted imports, no comments.
//!
//! Messages keep their order, because a payload identifies its message by position.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::{
    DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor, ServiceDescriptor,
    Syntax,
};

use super::literals::{inner_names, quoted, settings};
use super::{Edition, File};
use crate::pure::limits::PAYLOAD_DEPTH;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Declarations keep their order.
    Source,
    /// The normal form: fields and enum values by number, and the rest by name.
    Sorted,
    /// What fingerprints are made of. Stored ones depend on it, so it must never change. It is `Source`, except that no
    /// option's name has a dot in front, so it may not parse.
    Identity,
}

pub fn source(file: &File, edition: Option<Edition>, form: Form) -> String {
    let mut printer = Printer {
        text: String::new(),
        depth: 0,
        syntax: Some(file.syntax()).filter(|_| edition.is_none()),
        is_sorted: form == Form::Sorted,
        hidden: if form == Form::Identity { HashSet::new() } else { inner_names(file.parent_pool()) },
        printed: HashSet::new(),
    };
    printer.line(&match edition {
        Some(edition) => format!("edition = \"{}\";", edition.name),
        None if file.syntax() == Syntax::Proto3 => "syntax = \"proto3\";".into(),
        None => "syntax = \"proto2\";".into(),
    });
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
    let groups = group_names(file.extensions().filter(|it| it.is_group() && edition.is_none()).map(|it| it.kind()));
    file.messages().filter(|it| !groups.contains(it.full_name())).for_each(|message| printer.message(&message));
    printer.enums_and_extensions(file.enums(), file.extensions());
    file.services().for_each(|service| printer.service(&service));
    printer.text
}

struct Printer {
    text: String,
    depth: usize,
    /// `None` for an edition, which writes required fields and groups as options.
    syntax: Option<Syntax>,
    is_sorted: bool,
    hidden: HashSet<String>,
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
        settings(options, &self.hidden).iter().for_each(|setting| self.line(&format!("option {setting};")));
    }

    fn ordered<T, K: Ord>(&self, items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        if self.is_sorted {
            items.sort_by_cached_key(key);
        }
        items
    }

    fn message(&mut self, message: &MessageDescriptor) {
        if self.is_new(message) {
            self.block(&format!("message {}", message.name()), |printer| printer.body(message));
        }
    }

    fn body(&mut self, message: &MessageDescriptor) {
        self.options(&message.options());
        let declared = &message.descriptor_proto().field;
        let has_groups = self.syntax.is_some();
        // A payload may name a group by its position, so a message that declares one keeps its order.
        let may_move = !(has_groups && message.fields().any(|field| field.is_group()));
        let place = |field: &FieldDescriptor| may_move.then(|| field.number());
        let fields = self.ordered(declared.iter().filter_map(|field| message.get_field_by_name(field.name())), place);
        let own = fields.iter().filter(|it| it.is_map() || it.is_group() && has_groups).map(FieldDescriptor::kind);
        let extending = message.child_extensions().filter(|it| it.is_group() && has_groups).map(|it| it.kind());
        let implied = group_names(own.chain(extending));
        let (mut nested, mut oneofs) = (message.child_messages(), HashSet::new());
        for field in &fields {
            // A map or a group declares a message, which must keep its place among the others. Sorted maps take
            // each other's places, which moves no other message.
            if let Kind::Message(own) = field.kind()
                && implied.contains(own.full_name())
            {
                let is_any_map = self.is_sorted && may_move && own.is_map_entry();
                let is_place = |other: &MessageDescriptor| *other == own || is_any_map && other.is_map_entry();
                let earlier = nested.by_ref().take_while(|other| !is_place(other));
                earlier.filter(|it| !implied.contains(it.full_name())).for_each(|other| self.message(&other));
            }
            match field.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
                Some(oneof) if oneofs.insert(oneof.name().to_owned()) => {
                    self.block(&format!("oneof {}", oneof.name()), |printer| {
                        printer.options(&oneof.options());
                        for member in printer.ordered(oneof.fields(), place) {
                            printer.field(member.field_descriptor_proto(), member.kind(), &member.options());
                        }
                    });
                }
                Some(_) => {}
                None => self.field(field.field_descriptor_proto(), field.kind(), &field.options()),
            }
        }
        nested.filter(|it| !implied.contains(it.full_name())).for_each(|other| self.message(&other));
        self.enums_and_extensions(message.child_enums(), message.child_extensions());
        let inclusive = |range: std::ops::Range<u32>| i64::from(range.start)..=i64::from(range.end) - 1;
        self.ranges("extensions", message.extension_ranges().map(inclusive));
        self.ranges("reserved", message.reserved_ranges().map(inclusive));
        self.reserved(message.reserved_names());
    }

    fn field(&mut self, field: &FieldDescriptorProto, kind: Kind, options: &DynamicMessage) {
        let (name, number) = (field.name(), field.number());
        let mut settings = settings(options, &self.hidden);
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
            _ if self.syntax.is_none() => "",
            Label::Required => "required ",
            Label::Optional if field.proto3_optional() => "optional ",
            Label::Optional if self.syntax == Some(Syntax::Proto2) && field.oneof_index.is_none() => "optional ",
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
            Kind::Message(group) if field.r#type() == Type::Group && self.syntax.is_some() && self.is_new(group) => {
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

    fn enums_and_extensions(
        &mut self,
        enums: impl Iterator<Item = EnumDescriptor>,
        extensions: impl Iterator<Item = ExtensionDescriptor>,
    ) {
        self.ordered(enums, |it| it.name().to_owned()).iter().for_each(|declared| self.enumeration(declared));
        let name = |it: &ExtensionDescriptor| (!it.is_group()).then(|| it.name().to_owned());
        self.ordered(extensions, name).iter().for_each(|extension| self.extension(extension));
    }

    fn extension(&mut self, extension: &ExtensionDescriptor) {
        self.block(&format!("extend .{}", extension.containing_message().full_name()), |printer| {
            printer.field(extension.field_descriptor_proto(), extension.kind(), &extension.options());
        });
    }

    fn enumeration(&mut self, declared: &EnumDescriptor) {
        self.block(&format!("enum {}", declared.name()), |printer| {
            printer.options(&declared.options());
            // The first value is the default, so it stays first.
            let values = declared.enum_descriptor_proto().value.iter().enumerate();
            let values = printer.ordered(values, |(place, value)| (*place > 0, value.number()));
            for value in values.into_iter().filter_map(|(_, value)| declared.get_value_by_name(value.name())) {
                let settings = bracketed(&settings(&value.options(), &printer.hidden));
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
        for name in self.ordered(names, |name| *name) {
            let name = if self.syntax.is_some() { quoted(name.as_bytes()) } else { name.to_owned() };
            self.line(&format!("reserved {name};"));
        }
    }

    fn ranges(&mut self, keyword: &str, ranges: impl Iterator<Item = RangeInclusive<i64>>) {
        for (first, last) in self.ordered(ranges.map(RangeInclusive::into_inner), |range| *range) {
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
