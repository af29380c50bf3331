//! A wrapper of JSON values that charges an `Effort` for each access by the validator. Once the effort is spent, every
//! value appears empty, which makes the validator finish quickly.
//!
//! The validator has no limit of its own, and a schema can make it look at each value thousands of times.

use std::borrow::Cow;
use std::cell::RefCell;

use jsonschema::JsonType;
use jsonschema::json::{self, Json, NodeIdentity, SerdeJson};
use serde_json::{Map, Number, Value};

use super::keywords::size;
use crate::pure::schema::Effort;

thread_local! {
    /// The effort is thread-local and no field of `Node`, because the validator creates nodes for property names
    /// itself, through a function that takes no context.
    static EFFORT: RefCell<Effort> = RefCell::default();
}

/// Runs `validate`, and charges `effort` for the nodes that it looks at.
pub fn with<T>(effort: &mut Effort, validate: impl FnOnce() -> T) -> T {
    EFFORT.with_borrow_mut(|current| std::mem::swap(current, effort));
    let verdict = validate();
    EFFORT.with_borrow_mut(|current| std::mem::swap(current, effort));
    verdict
}

fn spend(steps: usize) -> bool {
    EFFORT.with_borrow_mut(|effort| effort.spend(steps))
}

pub struct Metered;

#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a Value);
pub struct Members<'a>(&'a Map<String, Value>);
pub struct Items<'a>(&'a [Value]);

impl Json for Metered {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, visit: impl FnOnce(Node<'_>) -> T) -> T {
        visit(Node(&string.into()))
    }
}

impl<'a> Node<'a> {
    fn look(self) -> &'a Value {
        if spend(1) { self.0 } else { &Value::Null }
    }
}

impl<'a> json::Node<'a, Metered> for Node<'a> {
    type Object = Members<'a>;
    type Array = Items<'a>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Members<'a>> {
        self.look().as_object().map(Members)
    }

    fn as_array(&self) -> Option<Items<'a>> {
        self.look().as_array().map(|items| Items(items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.look().as_str().filter(|text| spend(text.len() / 16)).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        json::Node::<SerdeJson>::json_type(&self.look())
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(if spend(size(self.look())) { self.0 } else { &Value::Null })
    }

    fn identity(&self) -> Option<NodeIdentity> {
        json::Node::<SerdeJson>::identity(&self.0)
    }
}

impl<'a> json::Object<'a, Metered> for Members<'a> {
    type Node = Node<'a>;
    type MemberName = &'a str;
    type MembersIter = Box<dyn Iterator<Item = (&'a str, Node<'a>)> + 'a>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Node<'a>> {
        self.0.get(key).filter(|_| spend(1)).map(Node)
    }

    fn members(&self) -> Self::MembersIter {
        let members = self.0.iter().take_while(|(name, _)| spend(1 + name.len() / 16));
        Box::new(members.map(|(name, value)| (name.as_str(), Node(value))))
    }
}

impl<'a> json::Array<'a, Metered> for Items<'a> {
    type Node = Node<'a>;
    type ElementsIter = Box<dyn Iterator<Item = Node<'a>> + 'a>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Box::new(self.0.iter().take_while(|_| spend(1)).map(Node))
    }
}
