//! Editions. The parser and the linker know only proto2 and proto3, so such a file is given to them as the proto2 file
//! that has the same encoding.

use std::sync::LazyLock;

use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, UninterpretedOption};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use regex::{Match, Regex};

use super::each_part;
use crate::pure::schema::Invalid;

#[derive(Clone, Copy)]
pub struct Edition {
    pub name: &'static str,
    /// What a descriptor calls it.
    number: i32,
}

const EDITIONS: [Edition; 2] = [Edition { name: "2023", number: 1000 }, Edition { name: "2024", number: 1001 }];

impl Edition {
    pub fn of_source(source: &str) -> Result<Option<Edition>, Invalid> {
        match Vec::from_iter(tokens(source).take(3).map(|token| token.as_str()))[..] {
            ["edition", "=", name] => known(|edition| edition.name == name.trim_matches(['"', '\''])).map(Some),
            _ => Ok(None),
        }
    }

    /// Undoes `apply_features`, for clients. The features themselves are still among the options.
    pub fn restore(self, mut file: DynamicMessage) -> DynamicMessage {
        file.set_field_by_name("syntax", Value::String("editions".into()));
        file.set_field_by_name("edition", Value::EnumNumber(self.number));
        let changes =
            [("label", Label::Required as i32, Label::Optional as i32), ("type", Type::Group as _, Type::Message as _)];
        each_part(&mut file, &mut |part| {
            if part.descriptor().name() == "FieldDescriptorProto" {
                for (name, old, new) in changes {
                    if part.get_field_by_name(name).is_some_and(|value| value.as_enum_number() == Some(old)) {
                        part.set_field_by_name(name, Value::EnumNumber(new));
                    }
                }
            }
        });
        file
    }
}

fn known(is_it: impl Fn(&Edition) -> bool) -> Result<Edition, Invalid> {
    EDITIONS.into_iter().find(is_it).ok_or_else(|| Invalid::new("its edition must be 2023 or 2024"))
}

/// Takes the edition out of a descriptor, which is of proto2 then.
pub fn take(file: &mut DynamicMessage) -> Result<Option<Edition>, Invalid> {
    if file.get_field_by_name("syntax").is_none_or(|syntax| syntax.as_str() != Some("editions")) {
        return Ok(None);
    }
    file.clear_field_by_name("syntax");
    let number = file.take_field_by_name("edition").and_then(|edition| edition.as_enum_number());
    known(|edition| Some(edition.number) == number).map(Some)
}

/// Words, strings and single signs, without comments. A comment or a string that is never closed is one token too, or
/// the rest of the text would be searched again for each.
fn tokens(source: &str) -> impl Iterator<Item = Match<'_>> {
    const TOKEN: &str = r#"//.*|/\*(?s:.*?)(?:\*/|\z)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[0-9A-Za-z_]+|[!-~]"#;
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(TOKEN).expect("the pattern is valid"));
    PATTERN.find_iter(source).filter(|token| !token.as_str().starts_with("//") && !token.as_str().starts_with("/*"))
}

/// The same declarations in proto2's words, each on the line that it was on.
pub fn as_proto2(source: &str) -> String {
    let (mut respelled, mut copied) = (String::new(), 0);
    // The keywords of the blocks that are open, and how many brackets of an option are.
    let (mut blocks, mut brackets) = (Vec::new(), 0_usize);
    let mut statement = Vec::<Match<'_>>::new();
    for token in tokens(source) {
        let is_option = statement.first().is_some_and(|first| first.as_str() == "option");
        match token.as_str() {
            "[" => brackets += 1,
            "{" if brackets > 0 || is_option => brackets += 1,
            "]" | "}" if brackets > 0 => brackets -= 1,
            end @ (";" | "{" | "}") if brackets == 0 => {
                let words = Vec::from_iter(statement.iter().map(Match::as_str));
                let holds_fields = end == ";" && matches!(blocks.last(), Some(&("message" | "extend")));
                for (place, word) in respellings(&words, holds_fields) {
                    respelled.extend([&source[copied..statement[place].start()], word.as_str()]);
                    copied = statement[place].end();
                }
                match end {
                    "{" => blocks.push(words.into_iter().find(|it| !["export", "local"].contains(it)).unwrap_or("")),
                    "}" => _ = blocks.pop(),
                    _ => {}
                }
                statement.clear();
                continue;
            }
            _ => {}
        }
        statement.push(token);
    }
    respelled + &source[copied..]
}

/// Which words of a statement to replace, in order, and with what.
fn respellings(words: &[&str], holds_fields: bool) -> Vec<(usize, String)> {
    let is_name = |word: &str| word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    match words {
        ["edition", "=", _] if words[2].starts_with(['"', '\'']) => vec![(0, "syntax".into()), (2, "'proto2'".into())],
        ["import", "option", _] => vec![(1, String::new())],
        ["export" | "local", "message" | "enum", _] => vec![(0, String::new())],
        ["reserved", first, ..] if is_name(first) => {
            let names = words.iter().enumerate().skip(1).filter(|(_, word)| is_name(word));
            names.map(|(place, name)| (place, format!("'{name}'"))).collect()
        }
        ["option" | "reserved" | "extensions" | "repeated", ..] | ["map", "<", ..] => Vec::new(),
        [first, ..] if holds_fields => vec![(0, format!("optional {first}"))],
        _ => Vec::new(),
    }
}

/// Expresses the two features that decide whether a payload decodes: required fields, and groups.
pub fn apply_features(file: &mut FileDescriptorProto) {
    let encoding = file.options.as_ref().and_then(|it| feature(&it.uninterpreted_option, "message_encoding"));
    file.message_type.iter_mut().for_each(|message| apply_to(message, encoding));
}

fn apply_to(message: &mut DescriptorProto, file_encoding: Option<&str>) {
    if message.options.as_ref().is_some_and(|options| options.map_entry()) {
        return;
    }
    for field in &mut message.field {
        let own = |name| feature(&field.options.as_ref()?.uninterpreted_option, name);
        let is_required = own("field_presence") == Some("LEGACY_REQUIRED");
        // Only a field that names its type has none yet. If the name is an enum's, the linker corrects this.
        let is_group = field.r#type.is_none() && own("message_encoding").or(file_encoding) == Some("DELIMITED");
        if is_required {
            field.set_label(Label::Required);
        }
        if is_group {
            field.set_type(Type::Group);
        }
    }
    message.nested_type.iter_mut().for_each(|nested| apply_to(nested, file_encoding));
}

/// A feature's value, from `features.name = VALUE` or from `features = { name: VALUE }`.
fn feature<'a>(options: &'a [UninterpretedOption], name: &str) -> Option<&'a str> {
    options.iter().find_map(|option| match Vec::from_iter(option.name.iter().map(|it| it.name_part.as_str()))[..] {
        ["features", one] if one == name => option.identifier_value.as_deref(),
        ["features"] => option.aggregate_value().split(' ').skip_while(|word| *word != name).nth(2),
        _ => None,
    })
}
