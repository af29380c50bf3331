//! What a schema's values look like as columns, whatever the schema's format.

use serde::{Deserialize, Serialize};

use crate::pure::limits::{COLUMN_DEPTH, SCHEMA_COLUMNS, SCHEMA_NAME_BYTES};
use crate::pure::schema::Invalid;

/// Iceberg's primitive types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    /// The precision, and the scale.
    Decimal(u8, u8),
    Date,
    Time,
    Timestamp,
    Timestamptz,
    String,
    Uuid,
    Binary,
}

impl Kind {
    /// What a column of this kind becomes in order to hold `other` too, if Iceberg allows that and nothing is lost.
    pub fn holding(self, other: Kind) -> Option<Kind> {
        use Kind::*;
        match (self, other) {
            _ if self == other => Some(self),
            (Long | Double, Int) | (Double, Float) | (Binary, String) => Some(self),
            (Int, Long) | (Float, Double) => Some(other),
            (Decimal(ours, scale), Decimal(theirs, same)) if scale == same => Some(Decimal(ours.max(theirs), scale)),
            _ => None,
        }
    }
}

pub struct Node {
    pub form: Form,
    /// Tells the format's decoder what the node came from.
    pub source: usize,
    /// Where its values go, once it is bound.
    pub column: usize,
}

pub enum Form {
    Leaf(Kind),
    /// A string of JSON, for what has no fixed columns, such as a type that contains itself.
    Json,
    /// It has at least one member, because Parquet cannot store a struct of none.
    Struct(Vec<Member>),
    List(Box<Node>),
    Map(Box<Node>, Box<Node>),
}

pub struct Member {
    pub name: String,
    /// What identifies a Protobuf field, or the branch of an Avro union, whatever it is called.
    pub number: Option<String>,
    pub aliases: Vec<String>,
    pub node: Node,
}

impl Node {
    pub fn new(form: Form, source: usize) -> Node {
        Node { form, source, column: 0 }
    }

    pub fn leaf(kind: Kind) -> Node {
        Node::new(Form::Leaf(kind), 0)
    }

    pub fn named(self, name: &str) -> Member {
        Member { name: name.into(), number: None, aliases: Vec::new(), node: self }
    }
}

impl Form {
    /// A record without fields can only be there or not.
    pub fn of_members(members: Vec<Member>) -> Form {
        if members.is_empty() { Form::Leaf(Kind::Boolean) } else { Form::Struct(members) }
    }

    pub fn kind(&self) -> Option<Kind> {
        match self {
            Form::Leaf(kind) => Some(*kind),
            Form::Json => Some(Kind::String),
            _ => None,
        }
    }

    /// The name of its type in Iceberg.
    pub fn label(&self) -> String {
        match self {
            Form::Leaf(Kind::Decimal(..)) => "decimal".into(),
            Form::Leaf(kind) => format!("{kind:?}").to_lowercase(),
            Form::Json => "string".into(),
            Form::Struct(_) => "struct".into(),
            Form::List(_) => "list".into(),
            Form::Map(..) => "map".into(),
        }
    }
}

/// Keeps the walk over a schema within bounds. `T` identifies the types that can contain themselves.
pub struct Walk<T> {
    nodes: usize,
    /// For each level that the walk is inside of, the types that it was entered with.
    open: Vec<Vec<T>>,
}

impl<T: PartialEq> Walk<T> {
    pub fn new() -> Walk<T> {
        Walk { nodes: 0, open: Vec::new() }
    }

    /// Counts a node, whose name is empty unless it is a member.
    pub fn count(&mut self, name: &str) -> Result<(), Invalid> {
        self.nodes += 1;
        if self.nodes > SCHEMA_COLUMNS {
            Err(Invalid::new(format!("it has more than {SCHEMA_COLUMNS} fields, nested ones included")))
        } else if name.len() > SCHEMA_NAME_BYTES {
            Err(Invalid::new(format!("the name of a field is longer than {SCHEMA_NAME_BYTES} bytes")))
        } else {
            Ok(())
        }
    }

    /// The form that `inner` gives, or JSON if that would lie too deep or inside one of the same `types`.
    pub fn nested(
        &mut self,
        types: Vec<T>,
        inner: impl FnOnce(&mut Self) -> Result<Form, Invalid>,
    ) -> Result<Form, Invalid> {
        let is_repeated = self.open.iter().any(|open| !types.is_empty() && *open == types);
        if is_repeated || self.open.len() == COLUMN_DEPTH {
            return Ok(Form::Json);
        }
        self.open.push(types);
        let form = inner(self);
        self.open.pop();
        form
    }
}
