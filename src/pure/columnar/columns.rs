//! A table's columns, and how they grow to hold each schema that comes along.
//!
//! A column is never removed, and its place in the list is its field id in Iceberg. Every column is optional. A field
//! that no column can hold gets a new one, so no change of a schema can stop the table.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::shape::{Form, Kind, Member, Node};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{COLUMN_ALIASES, TABLE_COLUMNS};
use crate::pure::schema::Invalid;

/// The row itself, and the columns that every table starts with.
pub const ROOT: usize = 0;
pub const KAFKA: usize = 1;
pub const PARTITION: usize = 2;
pub const OFFSET: usize = 3;
pub const TIMESTAMP: usize = 4;
pub const KEY: usize = 5;
pub const HEADERS: usize = 6;
pub const HEADER: usize = 7;
pub const HEADER_KEY: usize = 8;
pub const HEADER_VALUE: usize = 9;

/// The names of Iceberg's own metadata columns, which engines refuse in a table.
const RESERVED: [&str; 7] =
    ["_file", "_pos", "_spec_id", "_partition", "_deleted", "_row_id", "_last_updated_sequence_number"];

type Match = fn(&Column, &Member, SchemaId) -> bool;

/// The ways in which a member of a schema can be a column's field, the surest first. A name that was given up can be
/// used again, so columns that only later schemas have come last.
const MATCHES: [Match; 6] = [
    |column, member, _| column.field == member.name && column.has_number_of(member),
    |column, member, _| column.has_number_of(member),
    |column, member, schema| column.oldest <= schema && column.field == member.name,
    |column, member, schema| column.oldest <= schema && column.has_alias_of(member),
    |column, member, _| column.field == member.name,
    |column, member, _| column.has_alias_of(member),
];

/// It is stored as JSON in a property of the table, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Columns(Vec<Column>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub content: Content,
    /// A struct's fields, a list's element, or a map's key and value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<usize>,
    /// What schemas call it. The column's own name differs if that one is taken, or cannot be used.
    field: String,
    /// The field's other names, and its numbers in Protobuf.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    /// The newest schema that has the field. Records of older ones may still come, and must not undo a renaming.
    newest: SchemaId,
    oldest: SchemaId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Leaf(Kind),
    Struct,
    List,
    Map,
}

impl Column {
    fn has_number_of(&self, member: &Member) -> bool {
        member.number.as_ref().is_some_and(|number| self.aliases.contains(number))
    }

    /// A member that has a number is renamed only under that.
    fn has_alias_of(&self, member: &Member) -> bool {
        member.number.is_none() && [&member.name].into_iter().chain(&member.aliases).any(|name| self.is_known_as(name))
    }

    fn is_known_as(&self, name: &str) -> bool {
        self.field == name || self.aliases.iter().any(|alias| alias == name)
    }

    /// If the member renames the field, the column is left without a name.
    fn follow(&mut self, member: &Member, schema: SchemaId) {
        let former = self.field.clone();
        if schema > self.newest && former != member.name {
            (self.field, self.name) = (member.name.clone(), String::new());
        }
        (self.oldest, self.newest) = (self.oldest.min(schema), self.newest.max(schema));
        for name in member.aliases.iter().chain([&former, &member.name]).chain(&member.number) {
            if !self.is_known_as(name) {
                self.aliases.push(name.clone());
            }
        }
        self.aliases.drain(..self.aliases.len().saturating_sub(COLUMN_ALIASES));
    }
}

impl std::ops::Index<usize> for Columns {
    type Output = Column;

    fn index(&self, index: usize) -> &Column {
        &self.0[index]
    }
}

impl Default for Columns {
    /// Those of a table that has seen no value.
    fn default() -> Columns {
        let leaf = |name, kind| Node::leaf(kind).named(name);
        let header = Form::Struct(vec![leaf("key", Kind::String), leaf("value", Kind::Binary)]);
        let kafka = vec![
            leaf("partition", Kind::Int),
            leaf("offset", Kind::Long),
            leaf("timestamp", Kind::Timestamptz),
            leaf("key", Kind::Binary),
            Node::new(Form::List(Box::new(Node::new(header, 0))), 0).named("headers"),
        ];
        let mut columns = Columns(Vec::new());
        columns.add("", &mut Node::new(Form::Struct(Vec::new()), 0), 0);
        columns.add("_kafka", &mut Node::new(Form::Struct(kafka), 0), 0);
        columns.0[ROOT].children.push(KAFKA);
        columns
    }
}

impl Columns {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// These columns with whatever `value` needs besides. It learns where each of its parts goes. Its fields are the
    /// top-level columns, and if it has none, it is itself the column `value`.
    pub(super) fn holding(&self, value: &mut Node, schema: SchemaId) -> Result<Columns, Invalid> {
        let mut columns = self.clone();
        if let Form::Struct(members) = &mut value.form {
            columns.bind_members(ROOT, members, schema);
        } else {
            let mut only = [std::mem::replace(value, Node::leaf(Kind::Binary)).named("value")];
            columns.bind_members(ROOT, &mut only, schema);
            std::mem::swap(value, &mut only[0].node);
        }
        if columns.count() > TABLE_COLUMNS {
            return Err(Invalid::new(format!("the table would have more than {TABLE_COLUMNS} columns")));
        }
        Ok(columns)
    }

    /// Whether files that were written with the two have the same schema.
    pub(super) fn looks_like(&self, other: &Columns) -> bool {
        let is_alike = |(ours, theirs): (&Column, &Column)| ours.name == theirs.name && ours.content == theirs.content;
        self.count() == other.count() && self.0.iter().zip(&other.0).all(is_alike)
    }

    /// The column at a path through structs. A column is also found by a name that its field once had.
    pub(super) fn find(&self, path: &str) -> Option<usize> {
        path.split('.').try_fold(ROOT, |parent, name| {
            let children = self[parent].children.iter().copied().filter(|_| self[parent].content == Content::Struct);
            let named = children.clone().find(|child| self[*child].name == name);
            named.or_else(|| children.clone().find(|child| self[*child].is_known_as(name)))
        })
    }

    /// Whether the newest schema that the table has seen lacks the field of a column, which is in no list or map.
    pub(super) fn is_left_behind(&self, index: usize) -> bool {
        index > HEADER_VALUE && self.0.iter().any(|other| other.newest > self[index].newest)
    }

    fn bind_members(&mut self, parent: usize, members: &mut [Member], schema: SchemaId) {
        let mut free = Vec::from_iter(self[parent].children.iter().copied().filter(|child| *child != KAFKA));
        let mut found = vec![None; members.len()];
        for matches in MATCHES {
            for (member, found) in members.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
                let place =
                    free.iter().position(|it| matches(&self[*it], member, schema) && self.can_hold(*it, &member.node));
                *found = place.map(|place| free.remove(place));
            }
        }
        // All renamed columns give up their names first, so that two can swap theirs.
        for (member, index) in members.iter().zip(&found) {
            index.inspect(|index| self.0[*index].follow(member, schema));
        }
        let mut taken = BTreeSet::from_iter(self[parent].children.iter().map(|child| self[*child].name.to_lowercase()));
        for (member, found) in members.iter_mut().zip(found) {
            let index = match found {
                Some(index) => self.widen(index, &mut member.node, schema),
                None => {
                    let index = self.add(&member.name, &mut member.node, schema);
                    self.0[index].follow(member, schema);
                    self.0[index].name.clear();
                    self.0[parent].children.push(index);
                    index
                }
            };
            if self[index].name.is_empty() {
                let has_other_type = free.iter().any(|other| self[*other].field == member.name);
                let suffix = if has_other_type { format!("_{}", member.node.form.label()) } else { String::new() };
                self.0[index].name = free_name(usable(&member.name, parent == ROOT) + &suffix, &mut taken);
            }
        }
    }

    fn can_hold(&self, index: usize, node: &Node) -> bool {
        match (self[index].content, &self[index].children[..], &node.form) {
            (Content::Leaf(kind), _, form) => form.kind().and_then(|other| kind.holding(other)).is_some(),
            (Content::Struct, _, Form::Struct(_)) => true,
            (Content::List, &[element], Form::List(item)) => self.can_hold(element, item),
            // Iceberg lets nothing about a map's key change.
            (Content::Map, &[keys, values], Form::Map(key, value)) => {
                key.form.kind().map(Content::Leaf) == Some(self[keys].content) && self.can_hold(values, value)
            }
            _ => false,
        }
    }

    /// Binds a node to a column that can hold it.
    fn widen(&mut self, index: usize, node: &mut Node, schema: SchemaId) -> usize {
        node.column = index;
        if let (Content::Leaf(kind), Some(other)) = (&mut self.0[index].content, node.form.kind()) {
            *kind = kind.holding(other).unwrap_or(*kind);
        }
        match &mut node.form {
            Form::Leaf(_) | Form::Json => {}
            Form::Struct(members) => self.bind_members(index, members, schema),
            Form::List(item) => _ = self.widen(self[index].children[0], item, schema),
            Form::Map(key, value) => {
                self.widen(self[index].children[0], key, schema);
                self.widen(self[index].children[1], value, schema);
            }
        }
        index
    }

    fn add(&mut self, name: &str, node: &mut Node, newest: SchemaId) -> usize {
        let content = match node.form {
            Form::Leaf(kind) => Content::Leaf(kind),
            Form::Json => Content::Leaf(Kind::String),
            Form::Struct(_) => Content::Struct,
            Form::List(_) => Content::List,
            Form::Map(..) => Content::Map,
        };
        let (index, children, aliases) = (self.count(), Vec::new(), Vec::new());
        self.0.push(Column {
            name: name.into(),
            content,
            children,
            field: name.into(),
            aliases,
            newest,
            oldest: newest,
        });
        node.column = index;
        match &mut node.form {
            Form::Leaf(_) | Form::Json => {}
            Form::Struct(members) => self.bind_members(index, members, newest),
            Form::List(item) => self.0[index].children = vec![self.add("element", item, newest)],
            Form::Map(key, value) => {
                self.0[index].children = vec![self.add("key", key, newest), self.add("value", value, newest)];
            }
        }
        index
    }
}

/// Iceberg names a nested column by its path with dots, so a dot in a name could make two columns one.
fn usable(name: &str, is_top_level: bool) -> String {
    let name = name.replace(|char: char| char == '.' || char.is_control(), "_");
    let lower = name.to_lowercase();
    let is_reserved = is_top_level && (lower.starts_with("_kafka") || RESERVED.contains(&lower.as_str()));
    if is_reserved || name.is_empty() { format!("value{name}") } else { name }
}

/// Many readers ignore case, so names must differ in more than that.
fn free_name(wanted: String, taken: &mut BTreeSet<String>) -> String {
    let (mut name, mut number) = (wanted.clone(), 1);
    while !taken.insert(name.to_lowercase()) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}
